"""`AnnotationLoop`: annotation with a model that chooses the sentences and suggests the spans."""

import re
import shlex
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.absence import limit_to_labels
from vermeil.corpus.duplicates import DuplicateFilter
from vermeil.corpus.sampling import random_order
from vermeil.digests import value_digest
from vermeil.errors import InputError, UsageError
from vermeil.files.output import PathName, refuse_replacing
from vermeil.io.corpora import Inputs, as_list, path_inputs, read, track_batches
from vermeil.settings.annotation import LoopSettings
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.taggers import Tagger, storage
from vermeil.taggers.decoding.spans import MAX_LABELS
from vermeil.taggers.rules.reading import read_rules
from vermeil.taggers.rules.rule_set import RuleSet
from vermeil.workflows import drawn
from vermeil.workflows.annotation.background import as_annotate
from vermeil.workflows.annotation.gold_file import GOLD_FILE
from vermeil.workflows.annotation.items import (
    SEARCH,
    AnnotationItem,
    as_sentences,
    one_answer_each,
)
from vermeil.workflows.annotation.learner import Learner
from vermeil.workflows.annotation.progress import (
    LearningProgress,
    Reliance,
    estimate_progress,
    reliance,
)
from vermeil.workflows.annotation.session import AnnotationSession, SpanLike, checked_name
from vermeil.workflows.selection import Selector

MODEL_FOLDER = "model"

# A script may answer faster than the model trains, and is held up once the model is this far behind.
_MAX_LAG_ANSWERS, _MAX_LAG_SHARE = 8, 0.1
_SAVE_PAUSE_SECONDS = 10
_STALE_ESTIMATE_SHARE = 0.05  # The estimate is renewed after this share of the answers changed.
_MAX_SEARCH_HITS = 30
_RULE_EXAMPLES, _MAX_RULE_SENTENCES = 5, 100_000  # This many per label are sought among this many.
_BLIND_STREAM, _OVERLAP_STREAM = 1, 2


class SearchHit(NamedTuple):
    """A sentence of the raw text that has the query from `start` to `end`."""

    unit: int
    text: str
    start: int
    end: int


class AnnotationLoop(AnnotationSession):
    """Chooses sentences to annotate, suggests their spans, and learns from the answers.

    It keeps `gold.jsonl` and `model/` in the folder current, and resumes from the answers there.

    Example:
        >>> with vermeil.AnnotationLoop("raw.jsonl", "work", labels=["PER", "LOC"]) as loop:
        ...     item = loop.next()
        ...     loop.answer(item, [(0, 3, "PER")])
    """

    mode = "annotation"

    @takes_settings(LoopSettings)
    def __init__(
        self,
        raw: Inputs,
        folder: PathName,
        *,
        gold: Inputs | None = None,
        rules: Any = None,
        background: bool = True,
        settings: LoopSettings,
        **reading: Unpack[ReadOptions],
    ):
        """Open or create an annotation folder.

        Args:
            raw: The text to choose sentences from.
            folder: Where the answers, `gold.jsonl` and `model/` are kept.
            gold: Earlier annotation, which the model learns from too. It is not copied.
            rules: A file with the columns `term,label`, or other rules as for `tag`. They add to
                the suggestions, and their first matches are asked first.
            background: Whether to retrain in a thread. Without one, `answer` retrains at fixed
                intervals, so that the same answers and seed give the same sentences.
        """
        super().__init__(folder, settings.annotator)
        self._settings, raw = settings, as_list(raw)
        own_gold = (self.folder / GOLD_FILE).resolve()
        gold = [g for g in as_list(gold) if isinstance(g, Corpus) or Path(g).resolve() != own_gold]
        self._raw_paths, self._gold_paths = path_inputs(raw), path_inputs(gold)
        for output in (GOLD_FILE, MODEL_FOLDER):
            refuse_replacing(self.folder / output, path_inputs(raw, gold))
        if self.folder.resolve() in (Path(path).resolve() for path in self._raw_paths):
            raise UsageError(f"{folder} is the raw text. Give the answers a folder of their own.")
        storage.check_model_folder(self.folder / MODEL_FOLDER)
        with self._opening():
            earlier = _read_gold(gold, reading)
            labels = settings.labels or self._store.setting("labels") or earlier.labels
            rule_set = None if rules is None else read_rules(rules, labels)
            marked = (s.label for item in self._store.items() for s in item.answer.spans)
            given = labels or (rule_set.labels if rule_set else ())
            self._set_labels([*given, *self._store.setting("added_labels", []), *marked])
            self._open_pool(track_batches(raw, reading, "Reading"), earlier)
            self._rule_examples = iter(self._find_examples(rule_set, earlier) if rule_set else ())
            self._learner = Learner(
                self._selector.pool.text, earlier, rule_set, settings.vectors, settings.seed
            )
            self._trainer = self._add_job("train the model", self._retrain, threaded=background)
            self._saver = self._add_job(
                "save the model", self._save_model, _SAVE_PAUSE_SECONDS, threaded=background
            )
            self._estimating = threading.Lock()
            self._estimate: tuple[int, LearningProgress] | None = None
            if len(earlier) or self._store.items():  # Then the first sentence has suggestions.
                self._retrain()

    def _set_labels(self, names: Iterable[str]) -> None:
        labels = tuple(dict.fromkeys(checked_name(name, "a label") for name in names))
        if not 0 < len(labels) <= MAX_LABELS or "O" in labels:
            raise UsageError(
                f"Give from 1 to {MAX_LABELS} labels to mark, other than O, such as "
                '`labels=["PER", "LOC"]`.'
            )
        self._store.set("labels", labels)
        self.labels = labels

    def _open_pool(self, batches: Iterable[Corpus], gold: Corpus) -> None:
        self._selector = Selector.from_batches(batches, gold, seed=self._settings.seed)
        if not len(self._selector.pool):
            raise InputError("The raw text has no sentences. Give files or a folder with text.")
        items = self._store.items()
        self._selector.add_answers(as_sentences(one_answer_each(items)))
        self._selector.exclude(item.text for item in items)
        digest = value_digest(np.sort(self._selector.pool.hashes))
        if items and self._store.setting("raw", digest) != digest:
            self._notify(
                "The raw text has changed since the last run. Every earlier answer is kept with "
                "the text that it was given for, and new sentences come from the new text."
            )
        self._store.set("raw", digest)

    def _find_examples(self, rules: RuleSet, gold: Corpus) -> list[int]:
        """Return a few sentences that match the rules, for each label that has few spans so far."""
        pool = self._selector.pool
        units = np.sort(random_order(len(pool), self._settings.seed)[:_MAX_RULE_SENTENCES])
        matches = rules.apply(pool.excerpts(units), SpanTable.build())
        counts = Counter(self.result().labels) + Counter(gold.spans.label_counts())
        random, examples = np.random.default_rng(self._settings.seed), []
        for label in self.labels:
            own = np.unique(units[matches.doc[matches.label_indices([label]) == 0]])
            examples.append(random.permutation(own)[: max(_RULE_EXAMPLES - counts[label], 0)])
        return [int(unit) for turn in zip_longest(*examples) for unit in turn if unit is not None]

    @property
    def model(self) -> Tagger | None:
        """The latest tagger, or None while there is no span to learn from."""
        return self._learner.model

    def _answers_changed(self) -> None:
        super()._answers_changed()
        self._trainer.request()

    def _retrain(self) -> None:
        self._learner.model = model = self._learner.train(one_answer_each(self._store.items()))
        if model is not None:
            self._saver.request()
            self._selector.update(model)

    def _save_model(self) -> None:
        if (model := self.model) is not None:
            with as_annotate(self.folder):
                storage.save(model, self.folder / MODEL_FOLDER)

    def answer(
        self, item: AnnotationItem, spans: Iterable[SpanLike], *, flagged: bool | None = None
    ) -> None:
        super().answer(item, spans, flagged=flagged)
        if self._trainer.backlog >= max(_MAX_LAG_ANSWERS, _MAX_LAG_SHARE * item.id):
            self._trainer.finish()

    def _draw(self, stream: int, number: int, share: float) -> bool:
        """Return True for a random `share` of the item numbers, and the same in every run."""
        return bool(np.random.default_rng([self._settings.seed, stream, number]).random() < share)

    def _new_item(self, annotator: str) -> AnnotationItem | None:
        items = self._store.items()
        if shared := self._shared_item(items, annotator):
            return shared
        blind = self._draw(_BLIND_STREAM, len(items), self._settings.blind_share)
        if not blind:
            for unit in filter(self._selector.take, self._rule_examples):
                return self._item_for(unit, annotator, drawn.SELECT)
        for unit in self._selector.next(at_random=blind):
            how = drawn.RANDOM if self._selector.is_random[unit] else drawn.SELECT
            return replace(self._item_for(unit, annotator, how), blind=blind)
        return None

    def _shared_item(
        self, items: Sequence[AnnotationItem], annotator: str
    ) -> AnnotationItem | None:
        """Return another annotator's sentence that is due a second opinion.

        It keeps its suggestions, because a later model has learnt the first annotator's answer.
        """
        others = [item for item in items if item.annotator != annotator and item.is_accepted]
        copies = Counter(item.place for item in items) if others else Counter()
        for item in others:
            is_due = copies[item.place] == 1 and item.how in (drawn.RANDOM, drawn.SELECT)
            if is_due and self._draw(_OVERLAP_STREAM, item.id, self._settings.overlap):
                return AnnotationItem(
                    item.document,
                    item.start,
                    item.end,
                    annotator,
                    item.how,
                    item.blind,
                    item.predicted,
                )
        return None

    def _item_for(self, unit: int, annotator: str, how: str) -> AnnotationItem:
        document, start, end = self._selector.pool.locate(unit)
        extras = {k: v for k, v in (document.extras or {}).items() if k != drawn.FIELD}
        item = AnnotationItem(replace(document, extras=extras), start, end, annotator, how)
        return replace(item, predicted=self._learner.predict(item.sentence()))

    def add_label(self, label: str) -> None:
        """Ask about another label from now on. Earlier answers say nothing about it."""
        with self._lock:
            self._set_labels([*self.labels, label])
            added = {*self._store.setting("added_labels", []), label.strip()}
            self._store.set("added_labels", [own for own in self.labels if own in added])

    def unasked(self, label: str, annotator: str | None = None) -> list[AnnotationItem]:
        """Return the annotator's accepted items that were not asked about a label."""
        if label not in self.labels:
            raise UsageError.unknown("label", label, self.labels)
        name = self._name(annotator)
        return [
            item
            for item in self._store.items()
            if item.annotator == name and item.is_accepted and label not in item.answer.labels
        ]

    def revisit(
        self, label: str, annotator: str | None = None, after: int = 0
    ) -> Iterator[AnnotationItem]:
        """Yield the `unasked` items whose id is above `after`, each asking about that label alone.

        An answer to one is added to the spans that it has for the other labels.
        """
        for item in self.unasked(label, annotator):
            if item.id > after:
                predicted = self._learner.predict(item.sentence())
                yield replace(item, labels=(label,), predicted=predicted)

    def search(self, query: str) -> list[SearchHit]:
        """Return some unseen sentences that contain `query`, in any case."""
        if not query.strip():
            return []
        pattern = re.compile(r"\s+".join(map(re.escape, query.split())), re.IGNORECASE)
        listed, pool = DuplicateFilter(), self._selector.pool
        hits = (
            SearchHit(unit, text, *match.span())
            for unit in pool.find(pattern)
            if (match := pattern.search(text := pool.unit_text(unit)))
            and self._selector.is_new(unit)
            and listed.add_if_new(text)
        )
        return list(islice(hits, _MAX_SEARCH_HITS))

    def take(self, unit: int, annotator: str | None = None) -> AnnotationItem:
        """Return the sentence of a search hit, by its `unit`, as an item to answer."""
        name = self._name(annotator)
        with self._lock:
            if not (0 <= unit < len(self._selector.pool) and self._selector.take(unit)):
                raise UsageError("That sentence, or one very like it, has been given out already.")
            return self._with_labels(self._store.save([self._item_for(unit, name, SEARCH)])[0])

    def progress(self) -> LearningProgress:
        """Return the estimate of the tagger's F1, its learning curve and advice on going on."""
        with self._estimating:
            items = self._store.items()
            revision = max((item.answer.revision for item in items), default=0)
            if (
                self._estimate is None
                or not self._estimate[1].curve
                or revision - self._estimate[0] > _STALE_ESTIMATE_SHARE * len(items)
            ):
                self._estimate = revision, estimate_progress(items, self._learner)
            return self._estimate[1]

    def reliance(self, annotator: str | None = None) -> Reliance | None:
        """Return how much more an annotator agrees with the model when its spans are shown."""
        return reliance(self._store.items(), self._name(annotator))

    def _next_step(self) -> list[str]:
        gold, steps = self.folder / GOLD_FILE, []
        places = [item.place for item in self._store.items() if item.is_accepted]
        if len(set(places)) < len(places):
            merged = self.folder / "merged.jsonl"
            steps += [
                f"Measure agreement: {shlex.join(['vermeil', 'agree', str(gold)])}",
                f"Merge the answers: {shlex.join(['vermeil', 'merge', str(gold), '-o', str(merged)])}",
            ]
            gold = merged
        options = [word for path in (*self._gold_paths, gold) for word in ("--gold", path)]
        words = ["vermeil", "silver", *(self._raw_paths or ["RAW"]), *options, "-o", "corpus"]
        return [*steps, f"Label the rest of the text: {shlex.join(map(str, words))}"]


def _read_gold(inputs: Inputs, reading: ReadOptions) -> Corpus:
    gold = read(inputs, **reading)
    if inputs and not gold.annotated.any():
        remedy = "Give annotated text, or leave out `gold=...`."
        raise InputError.at(gold.name, None, "the gold holds no annotation", remedy)
    # The gold is no evidence against a label that it never uses.
    return limit_to_labels(gold[gold.annotated], gold.labels) if gold.labels else gold
