"""Keeps `gold.jsonl` in step with the store, and takes up what a person has changed in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vermeil.corpus import Corpus, Region
from vermeil.digests import file_digest
from vermeil.feedback import count_noun
from vermeil.files.output import publish
from vermeil.files.staging import StagingFolder
from vermeil.io.corpora import read, write
from vermeil.workflows.annotation.items import (
    FLAG_FIELD,
    IMPORTED,
    AnnotationItem,
    ItemAnswer,
    ItemStatus,
    as_documents,
    shifted,
)
from vermeil.workflows.annotation.store import AnswerStore

GOLD_FILE = "gold.jsonl"


class GoldFile:
    """The accepted answers as a corpus file.

    The store's setting `exports` has the digests of the last two versions of the file, each with
    the revision that it shows. Any other content is a person's edit. That is compared with the
    answers at the time of the last export, so that answers given since then are not undone.
    """

    def __init__(self, folder: Path, store: AnswerStore):
        self.path, self._store = folder / GOLD_FILE, store

    def export(self) -> None:
        """Write the file. An edited one is backed up, but call `take_up_edits` first."""
        items = self._store.items()
        with StagingFolder(self.path) as staging:
            staged = staging.folder / GOLD_FILE
            write(as_documents(items), staged)
            digest, revision = file_digest(staged), self._latest_revision(items)
            # Both are recorded before the rename, so that either is recognised after a kill.
            present = self._digest()
            earlier = [own for own in self._store.setting("exports", []) if own[0] == present]
            self._store.set("exports", [*earlier[-1:], [digest, revision]])
            publish(staged, self.path.resolve(), digest=digest)

    def _digest(self) -> str | None:
        return file_digest(self.path) if self.path.is_file() else None

    @staticmethod
    def _latest_revision(items: Sequence[AnnotationItem]) -> int:
        return max((item.answer.revision for item in items), default=0)

    def take_up_edits(self, annotator: str) -> list[str]:
        """Store the answers that a person changed or added, and return messages that say so.

        `annotator` stands in on lines that name none. Answers that are missing from the file are
        kept, because a file that was cut short or overwritten looks just the same.
        """
        exports, digest = self._store.setting("exports", []), self._digest()
        if digest is None or digest in dict(exports) or not self.path.stat().st_size:
            return []
        lines = read(self.path)
        exported = self._store.answers_at(exports[-1][1] if exports else 0)
        stored = {(item.place, item.annotator): item for item in self._store.items()}
        labels = sorted({*lines.labels, *self._store.setting("labels", [])})
        edited, present = {}, set()
        for found in self._items_in(lines, labels, annotator):
            key = found.place, found.annotator
            item = stored.get(key, found)
            present.add(item.id)
            is_changed = _content(found.answer) != _content(exported.get(item.id, ItemAnswer()))
            if item.id and is_changed:
                answer = replace(found.answer, previous=item.answer.revision)
                item = replace(item, answer=answer)
            edited[key] = replace(item, document=found.document)
        changed = sum(not item.answer.revision for item in edited.values())
        self._store.save(edited.values(), update_documents=True)
        self._store.set("exports", [[digest, self._latest_revision(self._store.items())]])
        messages = [
            f"{self.path} was changed outside this command. "
            f"Took up {count_noun(changed, 'answer')} from it."
        ]
        if missing := sum(
            answer.status is ItemStatus.ACCEPTED and id not in present
            for id, answer in exported.items()
        ):
            messages.append(
                f"{self.path} lacked {count_noun(missing, 'answer')}, now put back. "
                "To withdraw an answer, open it in the page's history and skip it."
            )
        return messages

    def _items_in(
        self, lines: Corpus, labels: Sequence[str], annotator: str
    ) -> Iterator[AnnotationItem]:
        """Yield an item for each asked region, and for each span that lies outside all of them."""
        texts: dict[str | None, str] = {}
        for line, id in zip(lines, lines.written_ids(), strict=True):
            if line.spans is None:
                continue
            extras = dict(line.extras or {})
            flags = extras.pop(FLAG_FIELD, None)
            document = replace(line, id=id, extras=extras)
            if texts.setdefault(id, line.text) != line.text:
                document = replace(document, id=f"{id}~{len(texts)}")
                texts[document.id] = line.text
            document = replace(document, id=self._store.stored_id(document))
            asked: dict[tuple[int, int], list[str]] = defaultdict(list)
            for region in [Region()] if line.asked is None else line.asked:
                own = labels if region.labels is None else region.labels
                asked[region.bounds(len(line.text))].extend(own)
            for span in line.spans:
                if not any(start <= span.start and span.end <= end for start, end in asked):
                    asked[span.start, span.end] = []
            for (start, end), own_labels in asked.items():
                spans = [span for span in line.spans if start <= span.start and span.end <= end]
                answer = ItemAnswer(
                    ItemStatus.ACCEPTED,
                    shifted(sorted(spans), -start),
                    tuple(dict.fromkeys(own_labels)),
                    isinstance(flags, list) and {"start": start, "end": end} in flags,
                )
                name = line.annotator or annotator
                yield AnnotationItem(document, start, end, name, IMPORTED, answer=answer)


def _content(answer: ItemAnswer) -> object:
    spans = [(span, span.extras or None) for span in answer.spans]
    return answer.status, spans, set(answer.labels), answer.flagged
