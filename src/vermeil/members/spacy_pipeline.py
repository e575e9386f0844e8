"""A member that runs a spaCy pipeline."""

import importlib.metadata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.excerpts import cut
from vermeil.digests import path_digest
from vermeil.errors import InputError, require
from vermeil.members.base import BatchMember, spans_in_documents, split_into_passages
from vermeil.members.store import short_digest

_PASSAGE_CHARACTERS = 20_000  # spaCy needs about a gigabyte for 100,000 at once


class SpacyPipeline(BatchMember):
    """A spaCy pipeline, from an installed package or a folder.

    `spans` is `ents`, `noun_chunks` (labelled NP) or a key of `Doc.spans`.
    """

    batch_characters = 500_000

    def __init__(self, pipeline: str, spans: str = "ents"):
        self.name, self.spans = f"spacy:{pipeline}", spans
        self._spacy = require("spacy", "spacy")
        self._is_package = self._spacy.util.is_package(pipeline)
        self.pipeline = pipeline if self._is_package else str(Path(pipeline).expanduser())
        if not (self._is_package or Path(self.pipeline).is_dir()):
            remedy = f"Give a pipeline's folder, or run: python -m spacy download {pipeline}"
            raise InputError.at(pipeline, None, "there is no such pipeline", remedy)

    def fingerprint(self) -> str:
        identify = importlib.metadata.version if self._is_package else path_digest
        return short_digest(
            self.pipeline, identify(self.pipeline), self.spans, self._spacy.__version__
        )

    @cached_property
    def _nlp(self) -> Any:
        return self._spacy.load(self.pipeline)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        declared = self._declared_labels()
        for batch in batches:
            passages = split_into_passages(batch, _PASSAGE_CHARACTERS)
            docs = self._nlp.pipe(cut(batch, passages).texts, batch_size=64)
            found = [
                (number, span.start_char, span.end_char, span.label_)
                for number, doc in enumerate(docs)
                for span in self._document_spans(doc)
            ]
            where = np.array([row[:3] for row in found], np.int64).reshape(-1, 3).T
            spans = SpanTable.build(
                where[0], where[1], where[2], *number_labels([row[3] for row in found])
            )
            known = sorted({*declared, *spans.labels}) if declared else None
            yield batch.with_spans(spans_in_documents(spans, passages), self.name, known)

    def _document_spans(self, doc: Any) -> Iterable[Any]:
        if self.spans in ("ents", "noun_chunks"):
            return getattr(doc, self.spans)
        if self.spans not in doc.spans:
            cause = f"it gives no spans named {self.spans!r}"
            remedy = f"Choose from: {', '.join(['ents', 'noun_chunks', *doc.spans])}."
            raise InputError.at(self.pipeline, None, cause, remedy)
        return doc.spans[self.spans]

    def _declared_labels(self) -> set[str]:
        if self.spans == "noun_chunks":
            return {"NP"}

        def writes_them(name: str, pipe: Any) -> bool:
            if self.spans != "ents":
                return getattr(pipe, "key", None) == self.spans
            assigns = self._nlp.get_pipe_meta(name).assigns
            return "doc.ents" in assigns or getattr(pipe, "annotate_ents", False)

        pipes = (pipe for name, pipe in self._nlp.pipeline if writes_them(name, pipe))
        return {label for pipe in pipes for label in getattr(pipe, "labels", ())}
