"""Reading many layers over the same texts, without holding each text once per layer."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from vermeil import formats
from vermeil.corpus import Corpus
from vermeil.feedback import muted, progress
from vermeil.files.output import PathName
from vermeil.io.inputs import read_batches, read_together
from vermeil.settings.files import ReadOptions

# For each id and text, the one copy of them that is kept, and the input that brought it.
Known = dict[tuple[str | None, str], tuple[str | None, str, PathName]]

_MOSTLY_DISTINCT = 0.75


def read_layers_and_gold(
    inputs: list[PathName | Corpus], gold: list[PathName | Corpus], reading: ReadOptions
) -> tuple[list[Corpus], Corpus | None]:
    """A corpus for each input (in a folder of annotators, for each entry), and the gold."""
    known: Known = {}
    layers = [layer for item in inputs for layer in _annotators_in(item, reading) or [item]]

    def shared(batch: Corpus, group: int) -> Corpus:
        advance(len(batch))
        item = layers[group - 1] if group else batch
        return batch if isinstance(item, Corpus) else _sharing(batch, item, known)

    with progress("Reading") as advance:
        reference, *corpora = read_together([gold, *layers], reading, each_batch=shared)
    return corpora, reference if gold else None


def _sharing(batch: Corpus, source: PathName, known: Known) -> Corpus:
    """Only the line that first brings a document keeps its tokens and sentences."""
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


def _annotators_in(item: PathName | Corpus, reading: ReadOptions) -> list[PathName | Corpus]:
    """The entries of a folder, if they are unnamed annotators of the same texts."""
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
        files = (source.path.relative_to(folder) for source in formats.sources_at(folder, reading))
        entries = sorted({folder / file.parts[0] for file in files})
    # Many files of one document each are one annotator's, such as brat's, with repeats among them.
    return [*entries] if len(entries) < documents or len(texts) == 1 else []
