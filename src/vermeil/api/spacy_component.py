"""A Vermeil model as a spaCy pipeline component.

    nlp.add_pipe("vermeil", config={"model": "out/model"})

spaCy finds the factory through the package's entry point, so nothing has to be imported first.
"""

import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import vermeil
from vermeil.corpus import Corpus, Span
from vermeil.errors import require
from vermeil.files.output import PathName
from vermeil.formats.docbin import Doc, record_tagger_labels, to_spacy_spans

_spacy = require("spacy", "spacy")


class SpacyComponent:
    """Tags each `Doc`'s raw text with a Vermeil model.

    A span that starts or ends inside one of spaCy's tokens is widened to the whole token. Entities
    from earlier components are kept.
    """

    def __init__(self, model: PathName, span_group: str | None = None):
        self.model, self.span_group = Path(model), span_group

    @cached_property
    def tagger(self) -> Any:
        """The model. It is loaded on first use, because a saved pipeline brings its own copy."""
        return vermeil.load(self.model)

    @property
    def labels(self) -> tuple[str, ...]:
        """The model's labels. spaCy asks for them while loading, before it gives the model's path."""
        return tuple(self.tagger.labels) if self.model.exists() else ()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        pending = iter(docs)
        while batch := list(islice(pending, batch_size)):
            found = self.tagger.tag(Corpus.of_texts([doc.text for doc in batch]))
            for doc, document in zip(batch, found, strict=True):
                yield self._add_spans(doc, document.spans)

    def _add_spans(self, doc: Doc, spans: Iterable[Span]) -> Doc:
        new_spans = to_spacy_spans(doc, spans)
        record_tagger_labels(doc, self.span_group, self.tagger.labels)
        if self.span_group:
            doc.spans[self.span_group] = new_spans
        else:
            free = [span for span in new_spans if not any(token.ent_type for token in span)]
            doc.ents = [*doc.ents, *_spacy.util.filter_spans(free)]
        return doc

    def to_disk(self, path: PathName, exclude: Iterable[str] = ()) -> None:
        if Path(path).resolve() != self.model.resolve():
            shutil.copytree(self.model, path, dirs_exist_ok=True)

    def from_disk(self, path: PathName, exclude: Iterable[str] = ()) -> "SpacyComponent":
        self.model = Path(path)
        self.__dict__.pop("tagger", None)
        return self


@_spacy.Language.factory("vermeil", default_config={"span_group": None}, assigns=["doc.ents"])
def make_component(nlp: Any, name: str, model: str, span_group: str | None) -> SpacyComponent:
    """Create the component for `nlp.add_pipe("vermeil")`."""
    return SpacyComponent(model, span_group)
