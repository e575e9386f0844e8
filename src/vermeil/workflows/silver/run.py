"""One silver run, from corpora to the result.

gold ─────────┬──────────────────────────────────────┐
raw text ─► committee ─► layers ─► merge ─► silver ─► student ─► estimate ─► model
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.sampling import sample_documents
from vermeil.errors import InputError
from vermeil.feedback import log, muted, progress, track
from vermeil.members import Member
from vermeil.members.gazetteer import Gazetteer
from vermeil.members.taggers import EncoderMember
from vermeil.merging import Merged
from vermeil.parallel import ordered_map
from vermeil.scoring import Scores, score
from vermeil.scoring.agreement import Agreement, measure_agreement
from vermeil.settings.silver import SilverSettings
from vermeil.taggers import ProbabilisticTagger, Tagger
from vermeil.taggers.features.vector_files import load_vectors
from vermeil.taggers.features.vectors import WordVectors
from vermeil.workflows.silver.committee import Committee, FoldLayers, choose_voters
from vermeil.workflows.silver.distillation import EncoderTeacher, choose_encoder
from vermeil.workflows.silver.estimate import (
    MAX_FOLD_CHARACTERS,
    FoldResult,
    Projection,
    f1_gain,
    fold_sample,
)
from vermeil.workflows.silver.leakage import Leak
from vermeil.workflows.silver.overlap import OverlapFilter, SilverInputs, numbered
from vermeil.workflows.silver.result import (
    GOLD_ONLY,
    STUDENT,
    Comparison,
    MemberSummary,
    Silver,
    TeacherSummary,
)
from vermeil.workflows.silver.student import (
    Baseline,
    learn_raw_word_features,
    student_training_text,
    train_student,
)
from vermeil.workflows.silver.term_lists import train_list_student
from vermeil.workflows.silver.thresholds import tune_across_folds
from vermeil.workflows.silver.voting import LayerMerger

_MAX_REPORT_CHARACTERS = 300_000
_TIMED_CHARACTERS = (8_000, 500_000)  # The teacher and the student are timed on this much text.


@dataclass(frozen=True, eq=False)
class SilverLabeller:
    """Makes silver for further batches of raw text. It can be pickled for a cluster's workers."""

    committee: Committee
    overlap: OverlapFilter

    def __call__(self, batch: Corpus) -> Corpus:
        text = self.overlap.filter_raw(batch).corpus
        if not len(text):
            return text
        with muted():
            layers = self.committee.predict(text)
        if not any(layer.annotated.any() for layer in layers.values()):
            return text
        return self.committee.merger.merge(layers, text).corpus


def make_silver(
    inputs: SilverInputs,
    members: Sequence[Member | str],
    settings: SilverSettings,
    store: Path | None = None,
) -> tuple[Silver, Committee]:
    """Make the silver standard and its model. Return them with the fitted committee.

    Args:
        inputs: The corpora, with their overlaps removed.
        members: The members, among which a string stands for the default committee.
        settings: The options of the run.
        store: The folder in which slow members keep their work.
    """
    raw, gold, seed = inputs.raw, inputs.gold, settings.seed

    encoder = choose_encoder(inputs, settings) if settings.encoder else None
    vectors = _pretrained_vectors([encoder, *members], raw, settings)

    log.info("Learning word features from the raw text.")
    word_features = learn_raw_word_features(inputs, members, seed)
    word_features = replace(word_features, pretrained=vectors or word_features.pretrained)

    if encoder:
        members = [EncoderTeacher(encoder, inputs, word_features, settings, store), *members]

    committee = Committee(choose_voters(members, inputs, word_features, settings), settings, store)
    folds = committee.make_folds(gold)
    baseline = Baseline(inputs.annotated, raw, folds, word_features, seed, settings.jobs)
    layers = committee.fit(raw, folds, baseline).predict(raw)

    log.info("Merging the layers.")
    silver, targets = committee.merger.merge_in_batches(layers, raw)
    if not len(silver.spans) and not len(gold):
        raise InputError("The committee agreed on no span. Check the members and `threshold=...`.")

    log.info("Training the student.")
    source = committee.merger.compatible_source(layers, silver)
    text = student_training_text(targets, source, seed)
    if not len(gold) and all(isinstance(member, Gazetteer) for member in members):
        student = train_list_student(text, word_features, seed)
    else:
        student = train_student(gold, text, word_features, seed)

    projections = None
    if settings.estimate and committee.fold_layers:
        log.info("Estimating what the silver adds.")
        student.threshold, fold_results = _run_folds(committee, baseline, settings)
        projections = _project_scores(student, fold_results, baseline, settings.trim)
    no_estimate = _reason_for_no_estimate(committee, baseline, settings)
    compare, is_sampled = settings.estimate and len(gold) > 0, raw.size > MAX_FOLD_CHARACTERS
    shipped, choice = _choose_model(projections, committee, compare, is_sampled)
    test_scores = _score_on_test(student, baseline, inputs.test, settings.trim)

    model = student if shipped == STUDENT else baseline.model
    teacher = _summarise_teacher(committee, model, inputs, settings)

    sample, member_agreement = _merge_sample(committee.merger, layers, raw)
    with muted():
        result = Silver(
            corpus=silver,
            model=model,
            teacher=teacher,
            has_vectors=word_features.pretrained is not None,
            shipped=shipped,
            choice=choice,
            method=settings.method,
            members=_summarise_members(committee, layers),
            estimate=Comparison.from_projections(*projections)
            if projections and not no_estimate
            else None,
            no_estimate=no_estimate,
            test=test_scores.get(shipped),
            test_comparison=Comparison.from_scores(
                test_scores[STUDENT], test_scores[GOLD_ONLY], seed
            )
            if GOLD_ONLY in test_scores
            else None,
            has_gold=len(gold) > 0,
            gold_sentences_in_raw=inputs.gold_sentences_in_raw,
            test_sentences_in_raw=inputs.test_sentences_in_raw,
            sample=sample,
            agreement=member_agreement,
        )
    return result, committee


def _pretrained_vectors(
    members: Sequence[object], raw: Corpus, settings: SilverSettings
) -> WordVectors | None:
    """Return the vectors that were asked for or, failing that, those of the first encoder."""
    if settings.vectors is not None:
        return load_vectors(settings.vectors, raw)
    encoder = next((m.encoder for m in members if isinstance(m, EncoderMember)), None)
    try:
        return load_vectors(encoder.source, raw) if encoder else None
    except InputError as error:
        log.warning(f"The student has no pretrained vectors. Give `vectors=...`. {error}")
        return None


def _run_folds(
    committee: Committee, baseline: Baseline, settings: SilverSettings
) -> tuple[float, list[FoldResult]]:
    """Train a student without each fold. Return their best threshold, and what each one finds."""
    seed, mergers = settings.seed, committee.fold_mergers()

    def train(fold_and_merger: tuple[FoldLayers, LayerMerger]) -> ProbabilisticTagger:
        """Repeat the merge and the student's training on a sample, without the held-out gold."""
        fold, merger = fold_and_merger
        with muted():
            merged = merger.merge(fold.on_raw, fold.raw)
            source = merger.compatible_source(fold.on_raw, merged.corpus)
            source = sample_documents(source, fold.raw.size, seed)
            silver = Corpus.concat([merger.training_targets(merged), source])
        return train_student(fold.training, silver, baseline.word_features, seed)

    models = list(track(ordered_map(train, mergers, settings.jobs), "Folds", len(mergers)))
    folds, text = [fold for fold, _ in mergers], fold_sample(baseline.raw, seed)
    threshold = ProbabilisticTagger.threshold
    if not committee.encoder_teacher:  # Its student is not timid, and its one fold is small.
        threshold = tune_across_folds(models, [fold.gold for fold in folds])
    return threshold, [
        FoldResult.from_model(model, fold.training, text, fold.gold, fold.groups)
        for model, fold in zip(models, folds, strict=True)
    ]


@progress("Scoring the folds")
def _project_scores(
    student: Tagger, fold_results: Sequence[FoldResult], baseline: Baseline, trim: bool
) -> tuple[Projection, Projection]:
    """Return the expected scores of the student and the baseline."""
    folds, text = baseline.folds, fold_sample(baseline.raw, baseline.seed)

    def project(results: Sequence[FoldResult], model: Tagger) -> Projection:
        return Projection.from_folds(results, folds.gold, model.tag(text), folds.documents, trim)

    without_silver = project(baseline.fold_results, baseline.model)
    return project(fold_results, student).with_strata_from(without_silver), without_silver


def _reason_for_no_estimate(
    committee: Committee, baseline: Baseline, settings: SilverSettings
) -> str | None:
    if not len(baseline.folds.gold):
        return "No estimate is possible without gold from the raw text's own domain."
    if not settings.estimate:
        return "No estimate was asked for."
    if leaked := [voter.name for voter in committee.merger.voters if voter.name in committee.leaks]:
        return (
            f"No estimate is possible, because {' and '.join(leaked)} had seen the gold. Give gold "
            "that no member has seen, or `test=...`."
        )
    return baseline.folds.reason_too_small()


def _choose_model(
    projections: tuple[Projection, Projection] | None,
    committee: Committee,
    compare: bool,
    is_sampled: bool,
) -> tuple[str, str]:
    """Return which model to ship, and a sentence that says why.

    `is_sampled` says whether the folds' students learnt from only a part of the raw text.
    """
    student, leaks = (STUDENT, "The model is the student."), committee.leaks
    if not compare or Leak.GOLD_AND_MORE in leaks.values():
        return student
    if projections:
        if projections[0].f1 >= projections[1].f1:
            return student
        # An encoder nearly always helps, and so does more silver than the folds had. A loss must
        # then exceed this share of its margin of error.
        share = 1.0 if committee.encoder_teacher else 0.5 if is_sampled else 0.0
        if (
            share
            and (gain := f1_gain(*projections)).f1 + share * (gain.interval.high - gain.f1) > 0
        ):
            return STUDENT, "The model is the student, since its estimated loss may be chance."
        reason = "The silver did not help"
    else:
        # Members that know only so little gold teach more mistakes than names.
        voters = committee.merger.voters
        if committee.encoder_teacher or any(
            not (v.is_cross_validated or v.name in leaks) for v in voters
        ):
            return student
        reason = "Nothing shows that the silver helps"
    return GOLD_ONLY, (
        f"{reason}, so the model is trained on the gold alone, as by vermeil train --raw."
    )


def _score_on_test(
    student: Tagger, baseline: Baseline, test: Corpus, trim: bool
) -> dict[str, Scores]:
    if not len(test):
        return {}
    models = {STUDENT: student}
    if len(baseline.gold):
        models[GOLD_ONLY] = baseline.model
    return {name: score(test, model.tag(test), trim, strict=True) for name, model in models.items()}


def _summarise_teacher(
    committee: Committee, model: ProbabilisticTagger, inputs: SilverInputs, settings: SilverSettings
) -> TeacherSummary | None:
    if (teacher := committee.encoder_teacher) is None:
        return None

    def tokens_per_second(tagger: ProbabilisticTagger, characters: int) -> float:
        text = sample_documents(inputs.raw, characters, settings.seed)
        tagger(text.texts[0][:100])  # The first call prepares the model.
        start = time.perf_counter()
        tagger.tag(text)
        seconds = time.perf_counter() - start
        return len(tagger.segment(text)) / seconds

    encoder, test = teacher.encoder, inputs.test
    if len(test):
        log.info("Scoring the teacher on the test set.")
    return TeacherSummary(
        encoder,
        encoder.source,
        teacher.selected_tokens,
        committee.held_out_f1.get(teacher.name),
        score(test, encoder.tag(test), settings.trim, strict=True) if len(test) else None,
        *map(tokens_per_second, (encoder, model), _TIMED_CHARACTERS),
    )


def _summarise_members(committee: Committee, layers: Mapping[str, Corpus]) -> list[MemberSummary]:
    merger = committee.merger
    weights = {voter.name: (merger.weights or {}).get(voter.name) for voter in merger.voters}
    return [
        MemberSummary(
            voter.name,
            merger.restrict(voter.best_spans(layers[voter.name])).spans.label_counts(),
            committee.held_out_f1.get(voter.name),
            weights.get(voter.name, dict.fromkeys(merger.labels, 0.0)),
            voter.name in committee.leaks,
        )
        for voter in committee.voters
    ]


def _merge_sample(
    merger: LayerMerger, layers: Mapping[str, Corpus], raw: Corpus
) -> tuple[Merged, Agreement | None]:
    """Return the merge of a sample of the raw text and the members' agreement, for the report."""

    def sample(corpus: Corpus) -> Corpus:
        return sample_documents(corpus, _MAX_REPORT_CHARACTERS, merger.settings.seed)

    shown = {v.name: sample(merger.restrict(v.best_spans(layers[v.name]))) for v in merger.voters}
    with muted():
        merged = merger.merge(shown, sample(raw))
        try:
            return merged, measure_agreement(
                list(map(numbered, shown.values())), merger.settings.trim
            )
        except InputError:  # No two members judged the same label.
            return merged, None
