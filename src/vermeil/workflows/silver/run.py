"""One silver run, from corpora to the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.tokens import learn_conventions
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log, muted
from vermeil.members import Member, is_slow
from vermeil.merging.vote import Thresholds
from vermeil.scoring import Scores, score
from vermeil.scoring.agreement import Agreement, agreement
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.features.word_statistics import MAX_RAW_CHARACTERS
from vermeil.workflows.silver.baseline import Baseline
from vermeil.workflows.silver.committee import seat_committee
from vermeil.workflows.silver.estimate import shortfall
from vermeil.workflows.silver.folds import Folds
from vermeil.workflows.silver.knowledge import learn_words
from vermeil.workflows.silver.labeller import Labeller
from vermeil.workflows.silver.labelling import Labelling
from vermeil.workflows.silver.leakage import Leak, leak_of
from vermeil.workflows.silver.merger import Merger, numbered
from vermeil.workflows.silver.outcome import Comparison, MemberAccount, Silver
from vermeil.workflows.silver.overlap import OpenText, Taken
from vermeil.workflows.silver.projection import FoldResult, Projection
from vermeil.workflows.silver.sampling import sample
from vermeil.workflows.silver.student import teach
from vermeil.workflows.silver.teachers import CAUTIOUS
from vermeil.workflows.silver.trial import Trial
from vermeil.workflows.silver.weighing import normalised

STUDENT_CHARACTERS = 6_000_000  # the most silver that the student reads, which bounds its time
_BORROWED_CHARACTERS = 2_500_000
_FOLD_CHARACTERS = 300_000
_REPORT_CHARACTERS = 300_000


@dataclass(frozen=True)
class Settings:
    method: str
    threshold: Thresholds | None
    trim: bool
    estimate: bool
    seed: int
    jobs: int | None
    store: Path | None  # where slow members keep their work


class SilverRun:
    """Construction seats and weighs the committee; `finish` makes the silver and the model."""

    def __init__(
        self,
        raw: Corpus,
        gold: Corpus,
        source: Corpus,
        test: Corpus,
        members: Sequence[Member | str],
        settings: Settings,
    ):
        self.gold, self.settings = gold, settings
        known = gold if len(gold) else source
        seed, conventions = settings.seed, learn_conventions(known)
        self.taken = Taken.by(gold, test, known.labels, conventions)
        source = _without_gold_or_test(source, self.taken)
        self.known = known = gold if len(gold) else source
        self.test = _without_gold(test, Taken.by(gold, test[:0], known.labels, conventions))
        self.opened = _announced(self.taken.remove_from(raw), raw)
        self.text = text = self.opened.corpus
        if len(known):
            _ = TrainingData(known).examples  # says, once, what was done to fit spans to tokens

        log.info("Learning words from the raw text.")
        named = [member for member in members if not isinstance(member, str)]
        self.word_features = learn_words(
            sample(text, MAX_RAW_CHARACTERS, seed), known, conventions, named, seed
        )
        self.seats = seats = seat_committee(
            members, gold, source, self.word_features, settings.method == "vote", seed
        )
        once = any(seat.uses_gold and is_slow(seat.member) for seat in seats)
        self.folds = Folds.of(gold, once, seed)
        self._sample = partial(sample, characters=_FOLD_CHARACTERS, seed=seed)
        self.baseline = Baseline(
            known, self.folds, text, self._sample, self.word_features, seed, settings.jobs
        )
        self.labelling = Labelling(
            seats, text, self.folds, partial(leak_of, self.baseline), settings.store, settings.jobs
        )
        merger = Merger(
            seats, known.labels, settings.method, settings.threshold, settings.trim, seed
        )
        tried_on = partial(sample, characters=_FOLD_CHARACTERS * settings.estimate, seed=seed)
        self.trial = Trial(self.labelling, merger, self.folds, text, tried_on)
        self.merger, self.weights = self._without_copies_of_gold(merger), self.trial.weights
        if self.weights:
            self.weights = normalised({s.name: self.weights[s.name] for s in self.merger.seats})

    def _without_copies_of_gold(self, merger: Merger) -> Merger:
        """A member that only repeats the gold adds nothing to a weighted merge. A vote keeps it,
        since its threshold counts on every member."""
        copies = [name for name, leak in self.labelling.leaks.items() if leak is Leak.ONLY_GOLD]
        if not merger.uses_probabilities or len(copies) in (0, len(merger.seats)):
            return merger
        log.warning(
            f"The merge leaves out {' and '.join(copies)}. To use such a member, make it without "
            "the gold's documents."
        )
        return replace(merger, seats=[seat for seat in merger.seats if seat.name not in copies])

    def labeller(self) -> Labeller:
        """The same committee, for more raw text."""
        slow_gold = self.labelling.gold_of_slow_members
        guiding = [seat.name for seat in self.labelling.guiding]
        labeller = Labeller(
            self.merger,
            self.weights,
            self.taken,
            self.folds.units,
            slow_gold,
            self.settings.store,
            guiding,
        )
        return labeller.trained_on(self.text.unannotated())

    def finish(self) -> Silver:
        settings, weights, merger = self.settings, self.weights, self.merger
        layer_of = dict(zip((s.name for s in self.seats), self.labelling.final(), strict=True))
        layers = [layer_of[seat.name] for seat in merger.seats]
        log.info("Merging the layers.")
        silver, lessons = merger.merge_all(layers, self.text, weights)
        if not len(silver.spans) and not len(self.gold):
            raise InputError("The committee agreed on no span. Check the members and --threshold.")

        log.info("Training the student.")
        models = {"student": self._student(self.gold, self._curriculum(layers, silver, lessons))}
        projections = self._projections(models["student"])
        no_estimate = self._why_no_estimate()
        estimate = Comparison.expected(*projections) if projections and not no_estimate else None
        shipped, choice = self._choice(projections)
        if shipped == "gold-only" or (len(self.test) and len(self.known)):
            models["gold-only"] = self.baseline.model
        tested: dict[str, Scores] = {
            name: score(self.test, model.tag(self.test), settings.trim, strict=True)
            for name, model in models.items()
            if len(self.test)
        }

        shown = partial(sample, characters=_REPORT_CHARACTERS, seed=settings.seed)
        found = {s.name: merger.limited(s.stands_by(layer_of[s.name])) for s in self.seats}
        shown_layers = [shown(found[seat.name]) for seat in merger.seats]
        members = [
            MemberAccount(
                seat.name,
                found[seat.name].spans.label_counts(),
                self.trial.f1.get(seat.name),
                merger.share(weights, seat.name)
                if seat in merger.seats
                else dict.fromkeys(merger.labels, 0.0),
                seat.name in self.labelling.leaks,
            )
            for seat in self.seats
        ]
        with muted():
            return Silver(
                corpus=silver,
                model=models[shipped],
                shipped=shipped,
                choice=choice,
                method=settings.method,
                members=members,
                estimate=estimate,
                no_estimate=no_estimate,
                test=tested.get(shipped),
                test_comparison=Comparison.of(tested["student"], tested["gold-only"], settings.seed)
                if len(tested) == 2
                else None,
                has_gold=len(self.gold) > 0,
                gold_sentences_in_raw=self.opened.gold_sentences,
                test_sentences_in_raw=self.opened.test_sentences,
                sample=self.merger.merge(shown_layers, shown(self.text), weights),
                agreement=_agreement(shown_layers, settings.trim),
            )

    def _curriculum(self, layers: Sequence[Corpus], silver: Corpus, lessons: Corpus) -> Corpus:
        lessons = sample(lessons, STUDENT_CHARACTERS, self.settings.seed)
        room = min(_BORROWED_CHARACTERS, STUDENT_CHARACTERS - int(lessons.base[-1]))
        return Corpus.concat([lessons, self.merger.source_lessons(layers, silver, room)])

    def _student(self, gold: Corpus, silver: Corpus) -> CRF:
        student = CRF(
            self.settings.seed,
            word_features=self.word_features.without_singletons(),
            settings=CAUTIOUS,
        )
        with muted():
            return teach(student, gold, silver)

    def _projections(self, student: CRF) -> tuple[Projection, Projection] | None:
        """The expected scores of the student and of the gold alone, if any gold can be held out."""
        if not (self.settings.estimate and self.trial.has_folds):
            return None
        settings, folds = self.settings, self.folds

        def projected(results: Sequence[FoldResult], final: CRF) -> Projection:
            on_raw = final.tag(self._sample(self.text))
            return Projection.of(results, folds.units, on_raw, folds.documents, settings.trim)

        alone = projected(self.baseline.fold_results, self.baseline.model)
        taught = projected(self.trial.students(self._student, settings.jobs), student)
        return taught.sized_by(alone), alone

    def _choice(self, projections: tuple[Projection, Projection] | None) -> tuple[str, str]:
        """The model to ship, and a sentence that says why."""
        student = "student", "The model is the student."
        leaks, seats = self.labelling.leaks, self.merger.seats
        if not (self.settings.estimate and len(self.gold)) or Leak.GOLD_AND_MORE in leaks.values():
            return student
        if projections:
            with_silver, alone = (projection.scores[2] for projection in projections)
            why = "The silver did not help"
            if with_silver >= alone:
                return student
        else:
            # Members that know only so little gold teach more mistakes than names.
            why = "Nothing shows that the silver helps"
            if any(not (seat.is_refitted or seat.name in leaks) for seat in seats):
                return student
        return "gold-only", f"{why}, so the model is trained on the gold alone, as by train --raw."

    def _why_no_estimate(self) -> str | None:
        if not len(self.gold):
            return "No estimate is possible without gold from the raw text's own domain."
        if not self.settings.estimate:
            return "No estimate was asked for."
        if seen := [seat.name for seat in self.merger.seats if seat.name in self.labelling.leaks]:
            return (
                f"No estimate is possible, because {' and '.join(seen)} had seen the gold. Give gold "
                "that no member has seen, or --test."
            )
        return shortfall(self.folds)


def _agreement(layers: Sequence[Corpus], trim: bool) -> Agreement | None:
    try:
        return agreement(list(map(numbered, layers)), trim)
    except InputError:  # no two members judged the same label
        return None


def _without_gold_or_test(source: Corpus, taken: Taken) -> Corpus:
    """A model of the source would otherwise know the answers on which it is judged."""
    left = taken.remove_from_annotated(source)
    if count := left.gold_sentences + left.test_sentences:
        log.info(
            f"{source.name}: left out {count_noun(count, 'sentence')} found in the gold or the test set."
        )
    if len(source) and not len(left.corpus.spans):
        raise InputError.at(
            source.name,
            None,
            "it has no spans beyond the gold and the test set",
            "Leave out --source.",
        )
    return left.corpus


def _without_gold(test: Corpus, gold: Taken) -> Corpus:
    """The test set less the sentences that the models are trained on."""
    if not len(test):
        return test
    with muted():
        score(test, test)  # refuses now what scoring would refuse after all the work
    left = gold.remove_from_annotated(test)
    if not left.gold_sentences:
        return test
    if not len(left.corpus.spans):
        raise InputError.at(
            test.name, None, "it has no spans beyond the gold", "Test on other documents."
        )
    log.info(
        f"{test.name}: left out {count_noun(left.gold_sentences, 'sentence')} found in the gold."
    )
    return left.corpus


def _announced(opened: OpenText, raw: Corpus) -> OpenText:
    if not any(map(str.strip, raw.texts)):
        raise InputError.at(raw.name, None, "it holds no text", "Give the raw text to label.")
    if not any(map(str.strip, opened.corpus.texts)):
        raise InputError.at(
            raw.name,
            None,
            "it holds no text beyond the gold and the test set",
            "Give more raw text.",
        )
    for count, holder in ((opened.gold_sentences, "gold"), (opened.test_sentences, "test set")):
        if count:
            log.info(
                f"No silver is made for {count_noun(count, 'raw sentence')} found in the {holder}."
            )
    return opened
