"""`Design`, the base class of every study, and the helpers that all designs use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from vermeil.arrays import Ints
from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.sampling import random_generator, sample_groups
from vermeil.corpus.splitting import document_groups
from vermeil.errors import InputError, UsageError
from vermeil.settings.study import StudySettings
from vermeil.studies.results import Study, StudyTable, describe_differences
from vermeil.studies.trials import TrialRunner, trials_digest
from vermeil.taggers import Tagger, TrainingData
from vermeil.taggers.model_state import State

# These options choose which trials run but change no trial, so saved trials stay valid.
_TRIAL_SELECTORS = ("repeats", "default_repeats", "default_folds", "sizes", "methods", "both_ways")


@dataclass(frozen=True, eq=False)
class StudyInputs:
    """The data that a study runs on.

    Attributes:
        corpus: The annotated corpus.
        default_silver: Takes raw text, gold, source gold and a seed, and returns the model that
            `vermeil.silver` trains with its default settings.
        test: The test set, unless it is to be held out of `corpus`.
        source: Gold from another domain.
        plain: The documents of `corpus` as running text.
        rules: Gold on which the transformation chunker is trained once.
    """

    corpus: Corpus
    default_silver: Callable[[Corpus, Corpus | None, Corpus | None, int], Tagger]
    test: Corpus | None = None
    source: Corpus | None = None
    plain: Corpus | None = None
    rules: Corpus | None = None


class Design(ABC):
    """An experimental design, set up for one corpus.

    The constructor fills in defaults and refuses sizes that the corpus cannot supply. It stores
    each of `options` in an attribute of the same name, and trains nothing.
    """

    name: ClassVar[str]
    question: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ("seed",)  # The fields of `StudySettings` that it takes.
    corpora: ClassVar[tuple[str, ...]] = ("test",)  # The optional `StudyInputs` that it takes.
    uses_partial_documents: ClassVar[bool] = False  # It takes their annotated sentences.

    def __init__(self, settings: StudySettings, inputs: StudyInputs):
        self.seed, self.inputs = settings.seed, inputs

    @classmethod
    def check_options(cls, given: Iterable[str]) -> None:
        """Refuse the name of any option or corpus that this design would ignore."""
        known = sorted([*cls.options, *cls.corpora])
        for name in given:
            if name not in known:
                listed = ", ".join(f"`{option}=...`" for option in known)
                raise UsageError(
                    f"The study {cls.name} has no option `{name}=...`. It takes: {listed}."
                )

    @abstractmethod
    def tables(self, runner: TrialRunner) -> list[StudyTable]:
        """Run the trials and tabulate their results."""

    def finding(self, tables: Sequence[StudyTable]) -> str:
        """Return what the tables show, in a few plain sentences."""
        return describe_differences(tables)

    def run(self, folder: Path | None, jobs: int | None) -> Study:
        """Run the study. Finished trials are saved under `folder`, and reused from there."""
        settings = {name: getattr(self, name) for name in self.options}
        if folder:
            decisive = {key: own for key, own in settings.items() if key not in _TRIAL_SELECTORS}
            corpora = [getattr(self.inputs, name) for name in ("corpus", *self.corpora)]
            folder /= f"{self.name}-{trials_digest(decisive, corpora)}"
        tables = [table for table in self.tables(TrialRunner(folder, jobs)) if table.rows]
        corpus_name, finding = self.inputs.corpus.name, self.finding(tables)
        return Study(self.name, self.question, corpus_name, settings, tables, finding)


def require_enough(corpus: Corpus, have: int, need: int, what: str, *options: str) -> None:
    """Refuse a size that the corpus cannot supply, and name the `options` that set it."""
    if have < need:
        cause = f"the study needs {need:,} {what} and has {max(have, 0):,}"
        names = " or ".join(f"`{option}=...`" for option in options)
        raise InputError.at(corpus.name, None, cause, f"Lower {names}, or give more annotation.")


@lru_cache(maxsize=4)  # Every trial asks about the same test set.
def independent_groups(corpus: Corpus) -> Ints:
    """Return each document's group. Groups are the units of splits and of significance tests."""
    return document_groups(corpus, neighbours=True)


def split_by_group(corpus: Corpus, size: int, seed: int, purpose: str) -> tuple[Ints, Ints]:
    """Return the rows of `size` random documents, and those that share no group with them."""
    drawn, others = sample_groups(independent_groups(corpus), size, random_generator(seed, purpose))
    if not len(others):
        cause = "its texts come from too few independent documents to hold any out"
        remedy = "Give `test=...`, or annotate more documents."
        raise InputError.at(corpus.name, None, cause, remedy)
    return drawn, others


def sum_by_group(test: Corpus, counts: Ints) -> Ints:
    """Sum the documents' counts within each group. A last column has the size of the group."""
    groups = independent_groups(test)
    sums = [np.bincount(groups, column) for column in counts.T]
    return np.column_stack([*sums, np.bincount(groups)]).astype(np.int64)


class EmptyTagger(Tagger):
    """Finds no spans, as any tagger would after training on text that has none."""

    name = "empty"

    def fit(self, data: TrainingData) -> Self:
        return self

    def find_spans(self, batch: Corpus) -> SpanTable:
        return SpanTable.build()

    def state(self) -> State:
        return {}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls()


def fit_tagger(tagger: Tagger, data: TrainingData) -> Tagger:
    """Train the tagger. A small draw may hold no span, which must not stop the study."""
    return tagger.fit(data) if len(data.gold.spans) else EmptyTagger()
