"""`Preempter`, a detector with calibrated thresholds that can be fitted, saved and applied."""

import copy
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import LabelSpellings
from vermeil.corpus.sampling import systematic_sample
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learn_sentence_conventions
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, muted
from vermeil.files.output import PathName
from vermeil.settings.selection import Recall
from vermeil.taggers import ProbabilisticTagger, storage
from vermeil.taggers.model_state import State, require_valid
from vermeil.workflows.preempting.calibration import MIN_DOCUMENTS, Calibration
from vermeil.workflows.preempting.detector import DetectionTargets, Detector
from vermeil.workflows.preempting.folds import cross_validate
from vermeil.workflows.preempting.methods import DEFAULT_METHOD, METHODS, new_detector
from vermeil.workflows.preempting.ngrams import NgramDetector, WeightedNgram
from vermeil.workflows.units import TextUnits, unit_name

DEFAULT_RECALL = 0.95
OWN_RULE: Literal["own"] = "own"

_KIND = "pre-empter"
_CALIBRATION_CHARACTERS = 300_000  # of raw text, on which the folds' scales are matched


def _target_recall(recall: Recall, detector: Detector) -> float | None:
    if recall is None:
        return None if detector.is_baseline else DEFAULT_RECALL
    if recall == OWN_RULE:
        return None
    if isinstance(recall, str) or not 0 < recall <= 1:
        raise UsageError(
            f"`recall=...` must be a share above 0 and up to 1, such as 0.95, not {recall}."
        )
    return float(recall)


def labels_among(gold: Corpus, wanted: Sequence[str]) -> tuple[str, ...]:
    """Return `wanted` as the gold spells them, or all its labels if none is wanted."""
    if not gold.labels:
        remedy = "Give annotated text; if the tags are in another column, give `column=...`."
        raise InputError.at(gold.name, None, "there are no spans to learn from", remedy)
    wanted = list(map(LabelSpellings(gold.labels).of, wanted))
    for label in wanted:
        if label not in gold.labels:
            remedy = f"Choose from: {', '.join(gold.labels)}."
            raise InputError.at(gold.name, None, f"no span has the label {label!r}", remedy)
    return tuple(sorted(set(wanted)) or gold.labels)


class Preempter:
    """Predicts which sentences (or whole documents) hold a span.

    `score`, `predict` and `answers` return a row per sentence and a column for each of `names`.

    Args:
        method: The name of a method, or an untrained tagger that gives probabilities.
        recall: The share of the sentences with a span to keep. The default is 0.95, except that a
            baseline follows its own rule. With "own", any method decides as it does in the paper.
        labels: The labels to predict. Naming any implies `per_label`.
        per_label: Whether to predict each label separately.
        whole_documents: Whether to decide about documents instead of sentences.
        seed: The random seed of a method that is given by name.

    Example:
        >>> gold, test = vermeil.read("gold.jsonl"), vermeil.read("test.jsonl")
        >>> preempter = vermeil.Preempter("svm-cost", recall="own").fit(gold)
        >>> kept, truth = preempter.predict(test), preempter.answers(test)
    """

    targets_: DetectionTargets
    conventions_: Conventions = DEFAULT_CONVENTIONS
    calibrations_: list[Calibration]

    def __init__(
        self,
        method: str | Detector | ProbabilisticTagger = DEFAULT_METHOD,
        *,
        recall: Recall = None,
        labels: Sequence[str] = (),
        per_label: bool = False,
        whole_documents: bool = False,
        seed: int = 0,
    ):
        if isinstance(method, ProbabilisticTagger):
            method = new_detector(tagger=method)
        self.detector = new_detector(method, seed) if isinstance(method, str) else method
        self.recall = _target_recall(recall, self.detector)
        self.labels = [labels] if isinstance(labels, str) else list(labels)
        self.per_label, self.whole_documents = per_label or bool(labels), whole_documents

    def fit(
        self,
        gold: Corpus,
        raw: Corpus | None = None,
        *,
        calibrate: bool = True,
        jobs: int | None = None,
    ) -> Self:
        """Train the detector and calibrate its thresholds.

        Args:
            gold: Annotated text. All of it trains, and its random part calibrates.
            raw: The text to be pre-empted, or a sample of it.
            calibrate: Whether to cross-validate. Only the method's own rule works without that.
            jobs: How many folds to train at once. The default is one for each core.
        """
        self.targets_ = DetectionTargets(labels_among(gold, self.labels), self.per_label)
        self.conventions_ = learn_sentence_conventions(gold)
        raw = Corpus.of_texts([]) if raw is None else raw
        # The promise holds only if the gold's units are made as the raw text's will be.
        split = len(raw) > 0 and not len(raw.sentences) and not self.whole_documents

        def divide(corpus: Corpus) -> TextUnits:
            units = self.units(corpus)
            return units.split_like_raw_text() if split and len(corpus.sentences) else units

        self.detector = detector = copy.copy(self.detector)
        with muted():
            detector.prepare(gold, raw)
        detector.fit(divide(gold), self.targets_)
        self.calibrations_ = [Calibration(np.zeros(0), np.zeros(0, bool), 1)] * len(self.names)
        if calibrate:
            judged = gold[gold.annotated]
            raw_sample = self.units(systematic_sample(raw, _CALIBRATION_CHARACTERS))
            held = cross_validate(detector, judged, divide, self.targets_, raw_sample, jobs)
            for target, rows in enumerate(held.usable.T):
                own = held.scores[rows, target], held.answers[rows, target], held.groups[rows]
                calibration = Calibration.of(*own, held.is_narrow)
                if held.raw_scores is not None:
                    calibration = calibration.adjust_for_shift(
                        held.raw_scores[:, target], len(self.names)
                    )
                self.calibrations_[target] = calibration
        return self

    def at_recall(self, recall: Recall) -> Self:
        """Return a copy of this fitted pre-empter that aims at another recall."""
        other = copy.copy(self)
        other.recall = _target_recall(recall, self.detector)
        return other

    @property
    def names(self) -> Sequence[str]:
        """The labels that are predicted separately, or else the single name "any"."""
        return self.targets_.names

    @property
    def thresholds(self) -> Floats:
        if self.recall is None:
            return np.full(len(self.names), self.detector.own_threshold)
        return np.array([calibration.threshold(self.recall) for calibration in self.calibrations_])

    def units(self, corpus: Corpus) -> TextUnits:
        return TextUnits.of(corpus, self.whole_documents, self.conventions_)

    def score_units(self, units: TextUnits) -> Floats:
        return self.detector.score(units) if len(units) else np.zeros((0, len(self.names)))

    def score(self, corpus: Corpus) -> Floats:
        """Return the scores. A higher one means that a span is likelier."""
        return np.concatenate([self.score_units(self.units(part)) for part in corpus.batches()])

    def predict(self, corpus: Corpus) -> Bools:
        """Return what to keep."""
        return self.score(corpus) >= self.thresholds

    def answers(self, gold: Corpus) -> Bools:
        """Return the truth about annotated text, to compare with `predict`."""
        return self.targets_.answers(self.units(gold))

    def strongest(self, count: int = 16) -> dict[str, list[WeightedNgram]]:
        """Return the n-grams with the largest absolute weights, for each of `names`."""
        check_has_features(self.detector)
        assert isinstance(self.detector, NgramDetector)
        return {name: listed[:count] for name, listed in self.detector.strongest_.items()}

    def shortfalls(self) -> dict[str, str]:
        """Return a warning for each of `names` whose gold cannot support the promise."""
        found = (
            self._shortfall(*pair) for pair in zip(self.names, self.calibrations_, strict=True)
        )
        return {name: message for name, message in zip(self.names, found, strict=True) if message}

    def _shortfall(self, name: str, calibration: Calibration) -> str | None:
        if self.recall == 1 or (self.recall is None and calibration.documents is None):
            return None
        unit, what = unit_name(self.whole_documents), name if self.per_label else "a span"
        have, drawn = len(calibration.positives), len(calibration.scores)
        needed = 1 if self.recall is None else calibration.positives_needed(self.recall)
        amount = "a sample"
        if calibration.is_narrow:
            cause = (
                "The gold repeats its own words much more than the text does, as if it came from "
                "a few documents or from other text"
            )
        elif calibration.has_few_documents and have > (calibration.documents or 0):
            documents = count_noun(calibration.documents or 0, "independent document")
            cause = (
                f"The random part of the gold has {what} in {documents}, and an estimate needs "
                f"at least {MIN_DOCUMENTS}"
            )
        elif have < (needed := max(needed, MIN_DOCUMENTS * calibration.has_few_documents)):
            goal = "an estimate" if self.recall is None else f"a recall of {self.recall:g}"
            cause = f"The random part of the gold has {count_noun(have, unit)} with {what}, and {goal} needs {needed}"
            if calibration.design_effect > 1:
                cause += " that share documents as these do"
            if drawn:  # where none was seen, the rule of succession stands in for their share
                more = math.ceil((needed - have) * (drawn / have if have else drawn + 2))
                amount = f"about {count_noun(more, f'more {unit}')}"
        else:
            return None
        outcome = "no recall is given" if self.recall is None else "nothing is skipped"
        if self.per_label:
            outcome += f" for {name}"
        return f"{cause}, so {outcome}. Annotate {amount} from `vermeil select --random`."

    def state(self) -> State:
        return {
            "method": self.detector.name,
            "detector": self.detector.state(),
            "recall": self.recall or OWN_RULE,
            "labels": list(self.targets_.labels),
            "per_label": self.per_label,
            "whole_documents": self.whole_documents,
            "conventions": self.conventions_.to_json(),
            "calibrations": {str(target): c.state() for target, c in enumerate(self.calibrations_)},
        }

    def save(self, folder: PathName) -> None:
        storage.save_state(folder, _KIND, self.state())

    @classmethod
    def load(cls, folder: PathName) -> Self:
        return storage.load_state(folder, _KIND, cls._restore)

    @classmethod
    def _restore(cls, state: State) -> Self:
        targets = DetectionTargets(tuple(map(str, state["labels"])), bool(state["per_label"]))
        require_valid(targets.labels)
        model = cls(
            METHODS[state["method"]].restore(state["detector"], targets),
            recall=state["recall"],
            per_label=targets.per_label,
            whole_documents=bool(state["whole_documents"]),
        )
        model.targets_ = targets
        if "conventions" in state:  # format 1 has none
            model.conventions_ = Conventions.from_json(state["conventions"])
        model.calibrations_ = [
            Calibration.restore(state["calibrations"][str(target)])
            for target in range(len(targets.names))
        ]
        return model


def check_has_features(detector: Detector) -> None:
    """Refuse a detector that has no n-gram weights to list."""
    if not isinstance(detector, NgramDetector):
        raise UsageError(
            f"{detector.display_name} has no n-gram features to list. Set `method=...` to maxent, svm or svm-cost."
        )
