"""A member whose layer was made elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vermeil.arrays import Bools
from vermeil.compiled.hashing import build_table, find_all
from vermeil.corpus import Corpus
from vermeil.corpus.alignment import align, transfer
from vermeil.corpus.asked import region_table, regions_by_document
from vermeil.corpus.excerpts import cut
from vermeil.corpus.relabelling import known_labels
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.files.notes import DataNotes
from vermeil.io.labels import Relabelling
from vermeil.io.reading import open_sources, read_sources
from vermeil.members.base import BatchMember, spans_in_documents
from vermeil.members.protocol import NotCovered
from vermeil.settings.files import ReadOptions


class LayerFile(BatchMember):
    """Reads its layer from a file.

    Documents are matched by id, or else by text whatever its white space, or else by sentence.
    """

    slow = False

    def __init__(self, path: str, annotator: str | None = None, reading: ReadOptions | None = None):
        self.name, self.path = f"file:{path}", path
        sources = open_sources(Path(path).expanduser(), reading or {})
        notes = DataNotes()
        batches = Relabelling(reading or {}).relabel_batches(read_sources(sources, notes), notes)
        layer = replace(Corpus.concat(batches), name=path)
        notes.report()
        layer = layer[layer.annotated]
        if not len(layer):
            raise InputError.at(path, None, "it holds no annotation", "Give a file with spans.")
        annotators = sorted(set(filter(None, layer.annotators)))
        if annotator not in annotators and (annotator or len(annotators) > 1):
            cause = f"its annotators are: {', '.join(annotators[:10]) or 'none'}"
            remedy = "Choose one, as in file[annotator=NAME]:FILE, or merge them first."
            raise InputError.at(path, None, cause, remedy)
        if annotator:
            layer = layer[np.array([own == annotator for own in layer.annotators])]
        self.layer = layer

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        text = Corpus.concat(batches)
        layer = _by_document(self.layer, text)
        if (left := ~layer.annotated).any():
            layer = _interleave(
                _by_sentence(self.layer, text[left].unannotated()), layer[~left], left
            )
        if not layer.annotated.any():
            remedy = "Give annotations of the same documents, with the same ids or texts."
            raise NotCovered.at(self.path, None, f"it has no document of {text.name}", remedy)
        if missing := int((~layer.annotated).sum()):
            log.warning(
                f"{self.path} does not cover {count_noun(missing, 'document')} of {len(text):,}."
            )
        yield layer

    def own_labels(self, layer: Corpus) -> set[str]:
        return known_labels(self.layer)  # The text may show only some of them.


def _by_document(layer: Corpus, text: Corpus) -> Corpus:
    aligned = align([text, layer])
    common, theirs = aligned.layers
    row_of = np.full(len(aligned.documents), -1)
    row_of[aligned.index[1]] = np.arange(len(theirs))
    rows = row_of[aligned.index[0]]
    placed = _interleave(theirs[rows[rows >= 0]], common[rows < 0].unannotated(), rows >= 0)
    # Where the file joins documents that the text keeps apart, alignment took its division.
    return placed if placed.texts == text.texts else transfer(placed, text)


def _by_sentence(layer: Corpus, text: Corpus) -> Corpus:
    """Return a layer that covers each sentence of `text` that `layer` has anywhere."""
    tokens = segment(layer)
    theirs = cut(
        layer, tokens.join_sentences_across(*tokens.token_ranges(layer.spans)).sentence_table()
    )
    sentences = segment(text).sentence_table()
    own = cut(text, sentences)
    rows = find_all(build_table(theirs.fingerprints), own.fingerprints)
    if not (found := rows >= 0).any():
        return text
    moved = transfer(theirs[rows[found]], own[found])
    spans, regions = (
        spans_in_documents(table, sentences[found]) for table in (moved.spans, region_table(moved))
    )
    asked = regions_by_document(regions, text.lengths)
    annotated = np.array([own != () for own in asked])
    return replace(text, spans=spans[annotated[spans.doc]], asked=asked, annotated=annotated)


def _interleave(chosen: Corpus, others: Corpus, is_chosen: Bools) -> Corpus:
    places = np.concatenate([np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)])
    return Corpus.concat([chosen, others])[np.argsort(places)]
