"""Transformer encoders as members: fine-tuned on the gold, or ready-made."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from vermeil.arrays import Floats
from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import log
from vermeil.members.digests import content_digest, digest
from vermeil.members.trained import TaggerMember
from vermeil.taggers import Tagger, storage
from vermeil.taggers.neural.network import Network
from vermeil.taggers.neural.tagger import EncoderTagger


class _FromHub(TaggerMember):
    """The weights load only when there is work that is not stored."""

    def __init__(self, encoder: EncoderTagger):
        super().__init__(encoder)
        self.encoder, self._revision = encoder, _revision(encoder.source)

    def fingerprint(self) -> str:
        return digest(type(self).__name__, self._revision, self.encoder.settings)

    def word_vectors(self, words: list[str]) -> Floats:
        """From the input embeddings, which fine-tuning leaves as they are."""
        return Network.load(self.encoder.source, ["O"]).word_vectors(words)


class FineTuned(_FromHub):
    def __init__(self, source: str, **settings: Any):
        super().__init__(EncoderTagger(source, **settings))
        self.name = f"encoder:{source}"

    def trained(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        if model_folder is not None and model_folder.exists():
            with suppress(InputError):  # a damaged model is trained again
                stored = storage.load(model_folder)
                log.info(f"{self.name}: reusing the encoder that was fine-tuned on this gold.")
                return stored
        encoder = super().trained(text, gold, None)
        if model_folder is not None:
            storage.save(encoder, model_folder)
        return encoder


class Pretrained(_FromHub):
    def __init__(self, source: str):
        super().__init__(EncoderTagger(source))
        self.name, self.learns = f"pretrained:{source}", False

    def trained(self, text: Corpus, gold: Corpus, model_folder: Path | None) -> Tagger:
        return EncoderTagger.pretrained(self.encoder.source)


def _revision(source: str) -> str:
    """A folder's content, or the commit that a hub name stands for (offline, the cached one)."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            cause = "the folder has no config.json"
            raise InputError.at(source, None, cause, "Give the folder of a Hugging Face model.")
        files = sorted(path for path in folder.iterdir() if path.is_file())  # not checkpoints
        return digest([(path.name, content_digest(path)) for path in files])
    try:
        return Path(hf_hub_download(source, "config.json")).parent.name
    except (OSError, ValueError, EntryNotFoundError) as error:
        cause = f"there is no such folder, and the hub gave no such model ({str(error).splitlines()[0]})"
        raise InputError.at(source, None, cause, "Check the name and the connection.") from error
