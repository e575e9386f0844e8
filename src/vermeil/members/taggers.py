"""Vermeil's taggers as members, including the transformer encoders.

The neural modules are imported only when an encoder is used, because they need PyTorch.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self

from vermeil.corpus import Corpus
from vermeil.digests import path_digest
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.members.base import BatchMember
from vermeil.members.store import short_digest
from vermeil.taggers import Tagger, TrainingData, storage
from vermeil.taggers.features import hub

NEURAL_BATCH_CHARACTERS = 50_000  # This takes about half a minute on one core.


class TaggerMember(BatchMember):
    """A tagger as a member. An untrained one is copied before training, and is never changed."""

    def __init__(self, tagger: Tagger):
        self.tagger, self.name = tagger, tagger.name
        self.learns = not tagger.labels
        self.gives_candidates = hasattr(tagger, "candidates")
        self.slow = tagger.name == "encoder"
        if self.slow:
            self.batch_characters = NEURAL_BATCH_CHARACTERS

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        tagger = self.trained_tagger(Corpus.concat(batches), gold, model_folder)
        find = getattr(tagger, "candidates", tagger.tag)
        for batch in batches:
            yield batch.with_spans(find(batch).spans, self.name, tagger.labels)

    def trained_tagger(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        is_rules = bool(
            type(self.tagger).labels
        )  # Rules have fixed labels, and `fit` needs no gold.
        if not (self.learns or is_rules):
            return self.tagger
        if self.learns and not len(gold):
            raise InputError(
                "it learns from annotated text, and has none. Give `gold=...` or `source=...`."
            )
        return deepcopy(self.tagger).fit(TrainingData(gold, raw=text))

    def trained_copy(self, raw: Corpus, gold: Corpus) -> Self:
        """Return a copy that labels any text without being trained again."""
        member = copy(self)
        member.tagger, member.learns = self.trained_tagger(raw, gold, None), False
        return member


class SavedModel(TaggerMember):
    """A Vermeil model that is loaded from a folder."""

    def __init__(self, folder: str):
        self.folder = Path(folder).expanduser()
        super().__init__(storage.load(self.folder))
        self.name = f"model:{folder}"

    def trained_tagger(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        return self.tagger

    def fingerprint(self) -> str:
        return path_digest(self.folder)


def member_of_tagger(tagger: Tagger) -> TaggerMember:
    """Return a tagger as a member. An untrained encoder becomes one that stores its work."""
    if tagger.name != "encoder" or tagger.labels:
        return TaggerMember(tagger)
    return FineTunedEncoder(tagger.source, **tagger.settings)  # type: ignore[attr-defined]


class EncoderMember(TaggerMember):
    """A transformer encoder, whose weights are loaded only for work that is not stored."""

    _kind: str  # This is part of the key under which its work is stored.

    def __init__(self, source: str, **settings: Any):
        from vermeil.taggers.neural.tagger import EncoderTagger

        self.encoder = EncoderTagger(source, **settings)
        super().__init__(self.encoder)
        self._revision = _revision(self.encoder.source)

    def fingerprint(self) -> str:
        return short_digest(self._kind, self._revision, self.encoder.settings)


class FineTunedEncoder(EncoderMember):
    """An encoder that is fine-tuned on the gold."""

    _kind = "FineTuned"

    def __init__(self, source: str, **settings: Any):
        super().__init__(source, **settings)
        self.name = f"encoder:{source}"

    def trained_tagger(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        if model_folder is not None and model_folder.exists():
            with suppress(InputError):  # A damaged model is trained again.
                stored = storage.load(model_folder)
                log.info(f"{self.name}: reusing the encoder that was fine-tuned on this gold.")
                stored.use_device(self.encoder.device)
                return stored
        encoder = super().trained_tagger(text, gold, None)
        if model_folder is not None:
            storage.save(encoder, model_folder)
        return encoder


class PretrainedEncoder(EncoderMember):
    """A ready-made token classifier."""

    _kind = "Pretrained"

    def __init__(self, source: str):
        super().__init__(source)
        self.name, self.learns = f"pretrained:{source}", False

    def trained_tagger(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        tagger = self.encoder.pretrained(self.encoder.source)
        tagger.use_device(self.encoder.device)
        return tagger


def _revision(source: str) -> str:
    """Return a folder's digest, or the commit of a hub name, which is downloaded if it is not here."""
    folder = hub.model_folder(source, "encoder")
    if not (folder / "config.json").is_file():
        cause = "the folder has no config.json"
        raise InputError.at(source, None, cause, "Give the folder of a Hugging Face model.")
    if not Path(source).expanduser().is_dir():
        return folder.name
    files = sorted(path for path in folder.iterdir() if path.is_file())  # Skip checkpoint folders.
    return short_digest([(path.name, path_digest(path)) for path in files])
