"""Finds and reads the inputs of `merge`, without holding each text once for each layer."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import muted
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.io.corpora import open_inputs, read_batches, read_together
from vermeil.io.reading import open_sources, read_sources
from vermeil.settings.files import ReadOptions

# For each id and text, the one copy of them that is kept, and the input that brought it.
SharedTexts = dict[tuple[str | None, str], tuple[str | None, str, PathName]]

_MOSTLY_DISTINCT = 0.75  # a folder with this share of distinct texts is one annotator
_NATIVE_SUFFIXES = (".jsonl", ".ndjson", ".json")


def read_layers_and_gold(
    inputs: list[PathName | Corpus], gold: list[PathName | Corpus], reading: ReadOptions
) -> tuple[list[Corpus], Corpus | None]:
    """Return a corpus for each input or for each annotator in a folder, and the gold."""
    known: SharedTexts = {}
    layers = [layer for item in inputs for layer in _split_folder(item, reading) or [item]]

    def shared(batch: Corpus, group: int) -> Corpus:
        item = layers[group - 1] if group else batch
        return batch if isinstance(item, Corpus) else _share_texts(batch, item, known)

    reference, *corpora = read_together([gold, *layers], reading, each_batch=shared)
    return corpora, reference if gold else None


def _share_texts(batch: Corpus, source: PathName, known: SharedTexts) -> Corpus:
    """Reuse the texts already read. Only the first line of a document keeps its tokens."""
    ids, texts, new = [], [], []
    for key in zip(batch.ids, batch.texts, strict=True):
        entry = (*key, source)
        id, text, origin = first = known.setdefault(key, entry)
        ids.append(id)
        texts.append(text)
        new.append(first is entry or (id is None and origin is source))
    keeps = np.array(new, bool)
    tokens, sentences = (table[keeps[table.doc]] for table in (batch.tokens, batch.sentences))
    return replace(batch, ids=ids, texts=texts, tokens=tokens, sentences=sentences)


def _split_folder(item: PathName | Corpus, reading: ReadOptions) -> list[PathName | Corpus]:
    """Return the entries of a folder, if they are unnamed annotators of the same texts."""
    if isinstance(item, Corpus) or not (folder := Path(item)).is_dir():
        return []
    documents, texts, all_named = 0, set(), True
    with muted():
        for batch in read_batches(folder, **reading):
            documents += len(batch)
            texts.update(batch.fingerprints.tolist())
            all_named = all_named and None not in batch.annotators
        if all_named or len(texts) >= _MOSTLY_DISTINCT * documents:
            return []
        files = (source.path.relative_to(folder) for source in open_sources(folder, reading))
        entries = sorted({folder / file.parts[0] for file in files})
    # Many files of one document each are one annotator's, such as brat's, with repeats among them.
    return [*entries] if len(entries) < documents or len(texts) == 1 else []


def earlier_merges(inputs: frozenset[Path], reading: ReadOptions) -> set[Path]:
    """Return the merged files whose voters and texts are all among the other inputs.

    This recognises an earlier result even if it was copied among the inputs or edited.
    """
    with muted(), suppress(InputError):  # the merge itself reports it, by the user's own path
        sources = cast(list[Source], open_inputs(sorted(inputs), reading))
        suspects = set(filter(_mentions_voters, sources))
        if not suspects:
            return set()
        names: set[str | None] = set()
        texts: set[int] = set()
        for source in sources:
            if source not in suspects:
                names.update(source.path.parts)
                for batch in read_sources([source]):
                    names.update(batch.annotators)
                    texts.update(batch.fingerprints.tolist())
        return {
            source.path.resolve()
            for source in suspects
            if _is_merge_of(Corpus.concat(read_sources([source])), names, texts)
        }
    return set()


def _mentions_voters(source: Source) -> bool:
    found = source.suffix in _NATIVE_SUFFIXES and '"voters"' in source.head
    source.release_buffer()
    return found


def _is_merge_of(corpus: Corpus, names: set[str | None], texts: set[int]) -> bool:
    spans = [span for document in corpus for span in document.spans or ()]
    votes = [own for span in spans if isinstance(own := (span.extras or {}).get("voters"), list)]
    voters = {str(voter) for own in votes for voter in own}
    return (
        bool(voters)
        and 2 * len(votes) > len(spans)
        and not any(corpus.annotators)
        and all(voter in names or Path(voter).name in names for voter in voters)
        and texts.issuperset(corpus.fingerprints.tolist())
    )
