"""What the studies of Derczynski and Bontcheva (2015) share: they draw and score sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus
from vermeil.scoring import score
from vermeil.scoring.units import units_of
from vermeil.studies.design import Design, Materials
from vermeil.studies.estimates import ACCURACY, F1, PRECISION, RECALL, Measure, estimate
from vermeil.studies.outcome import Cell
from vermeil.studies.sampling import by_group, sentence_split, shuffled, token_counts
from vermeil.studies.training import trained
from vermeil.studies.trials import Measured, Record
from vermeil.taggers import TrainingData, new_tagger
from vermeil.workflows.preempting import Preempter
from vermeil.workflows.preempting.detector import ANY, Detector
from vermeil.workflows.preempting.methods import DEFAULT_METHOD
from vermeil.workflows.preempting.preempter import OWN_RULE

SPAN_MEASURES = {"Precision": PRECISION, "Recall": RECALL, "F1": F1}
YES_NO_MEASURES = {"Accuracy": ACCURACY, **SPAN_MEASURES}


@dataclass(frozen=True)
class SentenceDesign(Design):
    test_size: int | None = None  # sentences; by default a quarter, or all of --test
    repeats: int = 5

    def split(self, materials: Materials) -> tuple[Corpus, Corpus]:
        """The pool that training data is drawn from, and the test set."""
        return sentence_split(materials.corpus, materials.test, self.test_size, self.seed)

    def order(self, pool: Corpus, repeat: int) -> Ints:
        """One shuffle of the pool serves every condition of a repeat, which pairs them."""
        return shuffled(len(pool), self.seed, "sentences", repeat)


def tagger_marks(name: str, tagger: str, training: Corpus, test: Corpus, seed: int) -> Measured:
    """The counts of a tagger that learns from `training`, and that set's size."""
    predicted = trained(new_tagger(tagger, seed), TrainingData(training)).tag(test)
    scores = score(test, predicted, strict=True)
    return {
        (name,): by_group(
            test, replace(scores, units=units_of(test, test.spans, "document")).by_unit
        ),
        (name, "sentences"): np.array(len(training)),
        (name, "tokens"): token_counts(training).sum(),
        (name, "spans"): np.array(len(training.spans)),
    }


def tagger_row(record: Record, name: str) -> dict[str, Cell]:
    sizes = {what.title(): record.mean(name, what) for what in ("sentences", "tokens", "spans")}
    return {"Training set": name, **sizes, **measures(record[name,], SPAN_MEASURES)}


def measures(repeats: Sequence[Ints], wanted: dict[str, Measure]) -> dict[str, Cell]:
    return {name: estimate(repeats, measure) for name, measure in wanted.items()}


def yes_no_counts(test: Corpus, kept: Bools, truth: Bools) -> Ints:
    return by_group(test, np.column_stack([kept & truth, kept, truth]))


def keeps(
    method: str | Detector, gold: Corpus, text: Corpus, seed: int, per_label: bool = False
) -> dict[str, Bools]:
    """Which sentences of `text` a pre-empter keeps, for any span or for each label of `gold`.

    The default method promises its usual recall; the others decide as in the paper.
    """
    if not gold.labels:
        return {} if per_label else {ANY: np.full(len(text), method == DEFAULT_METHOD)}
    is_default = method == DEFAULT_METHOD
    preempter = Preempter(
        method,
        recall=None if is_default else OWN_RULE,
        per_label=per_label,
        whole_documents=True,  # each is one sentence, which must not be divided again
        seed=seed,
    )
    raw = text.unannotated()
    preempter.fit(gold, raw if is_default else None, calibrate=is_default, jobs=1)
    return dict(zip(preempter.names, preempter.predict(raw).T, strict=True))
