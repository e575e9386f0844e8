"""What the page can ask of a session. Each action takes and returns JSON values."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from vermeil.corpus import Corpus, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.digests import value_digest
from vermeil.errors import UsageError
from vermeil.workflows.annotation.items import AnnotationItem, ItemStatus
from vermeil.workflows.annotation.loop import AnnotationLoop
from vermeil.workflows.annotation.review import ReviewSession
from vermeil.workflows.annotation.session import AnnotationSession

Json = dict[str, Any]

_HISTORY_PAGE = 50
_HISTORY_CHARACTERS = 400


class PageActions:
    """The page's interface to one session. Every action is told the annotator's name.

    Args:
        guidelines: The text to show beside the sentences.
        asks_name: Whether each person must give a name before starting.
    """

    def __init__(self, session: AnnotationSession, guidelines: str = "", asks_name: bool = False):
        self._session, self._guidelines, self._asks_name = session, guidelines, asks_name
        actions: list[Callable[..., object]] = [
            *(self.setup, self.status, self.current, self.item, self.answer),
            *(self.undo, self.history),
        ]
        if isinstance(session, AnnotationLoop):
            self._loop = session
            actions += [self.progress, self.add_label, self.revisit, self.search, self.take]
        self.by_path = {f"api/{action.__name__}": action for action in actions}

    def setup(self, annotator: str | None = None) -> Json:
        return {
            "review": isinstance(self._session, ReviewSession),
            "folder": self._session.folder.resolve().name,
            "key": value_digest(str(self._session.folder.resolve()))[:16],
            "annotator": None if self._asks_name else self._session.annotator,
            "guidelines": self._guidelines,
        }

    def status(self, annotator: str | None = None) -> Json:
        session = self._session
        result = session.result()
        status = {
            "sentences": result.sentences,
            "counts": list(result.labels.items()),
            "annotators": list(result.annotators.items()),
            "next_step": result.next_step,
            "messages": session.messages,
        }
        if isinstance(session, ReviewSession):
            return status | {"total": len(session.cases)}
        unasked = {label: len(self._loop.unasked(label, annotator)) for label in session.labels}
        return status | {"unasked": [pair for pair in unasked.items() if pair[1]]}

    def progress(self, annotator: str | None = None) -> Json:
        progress, reliance = self._loop.progress(), self._loop.reliance(annotator)
        return {
            "curve": [point._asdict() for point in progress.curve],
            "blind_sentences": progress.blind_sentences,
            "advice": progress.advice,
            "reliance": reliance and reliance._asdict(),
        }

    def current(self, annotator: str | None = None) -> Json | None:
        item = self._session.current(annotator)
        return None if item is None else self._shown(item)

    def item(self, id: int, annotator: str | None = None) -> Json:
        return self._shown(self._own_item(id, annotator))

    def answer(
        self,
        id: int,
        revision: int,
        labels: list[str],
        spans: list[Any] | None,
        flagged: bool = False,
        annotator: str | None = None,
    ) -> Json:
        """Store an answer for the `labels` that the page showed, which another may have added to."""
        item = self._own_item(id, annotator)
        if not isinstance(labels, list) or not {*labels} <= {*self._session.labels, *item.labels}:
            raise UsageError("The page's labels are out of date. Reload it.")
        asked = replace(item, labels=tuple(labels))
        saved = self._session.record(asked, spans, bool(flagged), int(revision))
        return {"revision": saved.answer.revision}

    def undo(self, id: int, revision: int, annotator: str | None = None) -> Json:
        return self._shown(self._session.undo(self._own_item(id, annotator), revision))

    def history(
        self, count: int = _HISTORY_PAGE, only: str = "", annotator: str | None = None
    ) -> Json:
        """Return the latest answers, or `only` those that are "flagged" or "skipped"."""
        items = [
            item
            for item in self._session.history(annotator)
            if not only or (item.answer.flagged if only == "flagged" else not item.is_accepted)
        ]
        rows = [
            {
                "id": item.id,
                "text": item.text[:_HISTORY_CHARACTERS],
                "spans": _triples(item.answer.spans) if item.is_accepted else [],
                "status": item.answer.status,
                "flagged": item.answer.flagged,
            }
            for item in items[:count]
        ]
        return {"rows": rows, "total": len(items)}

    def add_label(self, label: str, annotator: str | None = None) -> list[str]:
        self._loop.add_label(label)
        return list(self._loop.labels)

    def revisit(self, label: str, after: int = 0, annotator: str | None = None) -> Json | None:
        item = next(self._loop.revisit(label, annotator, after), None)
        return None if item is None else self._shown(item)

    def search(self, query: str, annotator: str | None = None) -> list[Json]:
        return [hit._asdict() for hit in self._loop.search(query)]

    def take(self, unit: int, annotator: str | None = None) -> Json:
        return self._shown(self._loop.take(unit, annotator))

    def _own_item(self, id: int, annotator: str | None) -> AnnotationItem:
        item = self._session.item(id)
        if item.annotator != (annotator or self._session.annotator).strip():
            raise UsageError(f"That sentence was given to {item.annotator}. Reload the page.")
        return item

    def _shown(self, item: AnnotationItem) -> Json:
        answer = item.answer
        is_answered = answer.status is not ItemStatus.OPEN and {*item.labels} <= {*answer.labels}
        spans = [s for s in answer.spans if s.label in item.labels]
        settled = [s for s in answer.spans if s.label not in item.labels]
        tokens = segment(Corpus.of([item.sentence()])).split_unspaced_words()
        shown = {
            "id": item.id,
            "revision": answer.revision,
            "status": answer.status,
            "flagged": answer.flagged,
            "blind": item.blind,
            "document": item.document.id,
            "text": item.text,
            "before": item.before,
            "after": item.after,
            "words": list(zip(tokens.start.tolist(), tokens.end.tolist(), strict=True)),
            "labels": item.labels,
            "all_labels": self._session.labels,
            "spans": _triples(spans if is_answered else item.suggestions),
            "settled": _triples(settled),
        }
        session = self._session
        if isinstance(session, ReviewSession) and (case := session.cases.get(item.place)):
            names = defaultdict(list)
            for name, own in case.opinions.items():
                names[tuple(s for s in own if s.label in item.labels)].append(name)
            choices = [(", ".join(group), _triples(own)) for own, group in names.items()]
            shown |= {"choices": choices, "reasons": case.reasons}
        return shown


def _triples(spans: Iterable[Span]) -> list[tuple[int, int, str]]:
    return [(span.start, span.end, span.label) for span in spans]
