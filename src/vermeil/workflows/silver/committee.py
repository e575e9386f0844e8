"""The committee: which members it has, how they are trained and weighted, and their layers."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from vermeil.arrays import Bools, Ints
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import sample_documents
from vermeil.corpus.splitting import assign_folds
from vermeil.feedback import log, muted, track
from vermeil.members import Member, is_slow, learns, member_from
from vermeil.members.protocol import NotCovered
from vermeil.members.running import member_errors, warn_if_no_label_is_shared, warn_if_no_spans
from vermeil.members.taggers import TaggerMember
from vermeil.parallel import ordered_map
from vermeil.settings.silver import CHUNK_LABELS, SilverSettings
from vermeil.taggers.classic.grammar import GrammarChunker
from vermeil.taggers.classic.transformation import TransformationChunker
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.workflows.silver.distillation import EncoderTeacher
from vermeil.workflows.silver.estimate import Folds, fold_sample
from vermeil.workflows.silver.leakage import Leak, find_leak
from vermeil.workflows.silver.overlap import SilverInputs
from vermeil.workflows.silver.student import MAX_STUDENT_CHARACTERS, Baseline
from vermeil.workflows.silver.teacher import Teacher, attach_layers, detach_layers
from vermeil.workflows.silver.voting import LayerMerger, Layers, Voter

# The five chunkers of Kang, van Mulligen and Kors (2012).
_PAPER_CHUNKERS = ("hmm", "maxent", "svm", "transformation", "barrier")
_GRAMMAR_WEIGHT = 0.9  # Without gold, the rules overrule a trained model only where it is unsure.
_MAX_SOURCE_CHARACTERS = 1_500_000  # This bounds the training time of the voters in a plain vote.


def choose_voters(
    members: Sequence[Member | str],
    inputs: SilverInputs,
    word_features: WordFeatures,
    settings: SilverSettings,
) -> list[Voter]:
    """Return a voter for each member. A string stands for all of the default committee."""
    gold, source, seed = inputs.gold, inputs.source, settings.seed
    labels, no_source = sorted(inputs.annotated.labels), gold[:0]
    has_chunk_labels = not CHUNK_LABELS.isdisjoint(labels)
    chunking = settings.is_chunking(labels)
    english_chunks = chunking and has_chunk_labels and word_features.lexicon is not None

    def voter(member: Member, own_source: Corpus) -> Voter:
        member = _as_in_the_paper(member) if chunking and "NP" in labels else member
        is_grammar = isinstance(member, TaggerMember) and isinstance(member.tagger, GrammarChunker)
        uses_gold, weight = len(gold) > 0 and learns(member), _GRAMMAR_WEIGHT if is_grammar else 1.0
        return Voter(member.name, member, own_source, labels, uses_gold, weight)

    def built_in(names: Sequence[str], own_source: Corpus) -> list[Voter]:
        # The hmm counts whole sentences, so it cannot use gold that was asked label by label.
        usable = [name for name in names if name != "hmm" or not inputs.gold_is_partial]
        return [voter(member_from(name, seed=seed), own_source) for name in usable]

    def default_committee() -> list[Voter]:
        if settings.method == "vote":
            names = _PAPER_CHUNKERS if english_chunks else ("crf", "hmm", "maxent")
            return built_in(names, sample_documents(source, _MAX_SOURCE_CHARACTERS, seed))
        chosen = [voter(TaggerMember(GrammarChunker()), no_source)] if english_chunks else []
        if len(source):
            teacher = voter(Teacher("source-crf", word_features, seed, chunking), source)
            chosen.append(replace(teacher, uses_gold=False, is_source_model=True))
        # Without gold nothing could weight these, and beside an encoder they add nothing.
        if len(gold) and (settings.members or not settings.encoder):
            chosen.append(voter(Teacher("crf", word_features, seed, chunking), no_source))
            chosen += built_in(["hmm", "maxent"], no_source)
        return chosen

    voters, uses = [], Counter[str]()
    for member in members:
        for own in default_committee() if isinstance(member, str) else [voter(member, source)]:
            uses[own.name] += 1
            is_repeat = uses[own.name] > 1
            voters.append(replace(own, name=f"{own.name} ({uses[own.name]})") if is_repeat else own)
    return voters


def _as_in_the_paper(member: Member) -> Member:
    """Return a `transformation` member as a copy that finds only NP, as GATE's chunker does."""
    if not isinstance(member, TaggerMember):
        return member
    if not isinstance(member.tagger, TransformationChunker) or member.tagger.only is not None:
        return member
    tagger = copy(member.tagger)
    tagger.only = ("NP",)
    member = copy(member)
    member.tagger = tagger
    return member


@dataclass(frozen=True, eq=False)
class FoldLayers:
    """The layers of members that were trained without one fold of the gold.

    Attributes:
        training: The gold that they were trained on.
        raw: The sample of the raw text.
        gold: The held-out gold.
        groups: The independent document that each document of `gold` belongs to.
        on_raw: Their layers over that sample.
        on_gold: Their layers over the held-out gold.
    """

    training: Corpus
    raw: Corpus
    gold: Corpus
    groups: Ints
    on_raw: Layers
    on_gold: Layers

    def halves(self) -> list["FoldLayers"]:
        """Divide the held-out gold in two, keeping each independent document whole."""
        is_first = assign_folds(self.groups, 2) == 0
        return [
            replace(
                self,
                gold=self.gold[half],
                groups=self.groups[half],
                on_gold={name: layer[half] for name, layer in self.on_gold.items()},
            )
            for half in (is_first, ~is_first)
            if half.any()
        ]


class Committee:
    """Several members that label the same text, weighted by how they do on held-out gold.

    A quick learner is cross-validated, and then trained on all the gold. Every other member runs
    once, over the raw text and the gold together. A slow learner is trained without the first
    fold, which is then the only one. An `EncoderTeacher` has one fold too, and then goes on to
    learn from all the gold.

    Attributes:
        voters: The members. After `fit`, Vermeil's own cross-validated members are trained.
        merger: Merges the layers of `predict`, with the weights that `fit` learnt.
        encoder_teacher: The member that `encoder=...` adds, if there is one.
        leaks: The members that had already seen the gold. They take no part in the folds.
        fold_layers: The layers from each fold. There are none if the gold is too small.
        held_out_f1: Each member's F1 on gold that it was not trained on.
    """

    def __init__(self, voters: Sequence[Voter], settings: SilverSettings, store: Path | None):
        self.voters, self._settings, self._store = list(voters), settings, store
        self.merger = self._fold_merger = LayerMerger(self.voters, settings)
        members = [voter.member for voter in self.voters]
        self.encoder_teacher = next((m for m in members if isinstance(m, EncoderTeacher)), None)
        self.leaks: dict[str, Leak] = {}
        self.fold_layers: list[FoldLayers] = []
        self.held_out_f1: dict[str, float] = {}
        self._on_raw: Layers = {}  # These two hold the layers of the members that run once.
        self._on_gold: Layers = {}
        self._stacked: list[Voter] = []  # A teacher reads these voters' layers as features.

    def make_folds(self, gold: Corpus) -> Folds:
        """Divide the gold into as many folds as the members can afford."""
        has_slow_learner = any(v.uses_gold and is_slow(v.member) for v in self.voters)
        folds = Folds.from_gold(
            gold, has_slow_learner or bool(self.encoder_teacher), self._settings.seed
        )
        gives_estimate = self._settings.estimate and not folds.reason_too_small()
        if self.encoder_teacher and len(self.voters) == 1 and not gives_estimate:
            return replace(folds, held_out=[])  # There are no weights to learn either.
        return folds

    def fit(self, raw: Corpus, folds: Folds, baseline: Baseline) -> Self:
        """Train and weight the members. The `baseline` helps to find those that saw the gold."""
        self._raw, self._gold = raw, folds.gold
        self._slow_gold = folds.gold[~folds.held_out[0]] if folds.held_out else folds.gold
        for voter in self.voters:
            if not voter.is_cross_validated:
                self._run_once(voter, baseline)

        on_both = {n: Corpus.concat([self._on_raw[n], self._on_gold[n]]) for n in self._on_raw}
        both = self._with_stacked_layers(Corpus.concat([raw.unannotated(), folds.gold]), on_both)
        stacked = both[: len(raw)], replace(folds.gold, extras=both.extras[len(raw) :])
        plain = raw.unannotated(), folds.gold
        texts = {v.name: stacked if _reads_layers(v) else plain for v in self.voters}

        if folds.held_out and len(self.leaks) < len(self.voters):
            log.info("Scoring the members on held-out gold.")
            self.fold_layers = [
                self._run_fold(texts, held, folds.groups[held])
                for held in track(folds.held_out, "Folds", len(folds.held_out))
            ]
            self.held_out_f1 = self._fold_merger.member_f1(*_pool(self.fold_layers))
        self.merger = self._without_copies_of_gold(self._weighted_by(self.fold_layers))

        def train(voter: Voter) -> Voter:
            if not voter.is_cross_validated or voter.member is self.encoder_teacher:
                return voter
            log.info(f"Training {voter.name}.")
            return _train(voter, *texts[voter.name])

        if self.encoder_teacher and len(folds.gold):  # Without gold, it has already run once.
            self.encoder_teacher.fit()
        self.voters = list(ordered_map(train, self.voters, self._settings.jobs))
        return self

    def predict(self, text: Corpus) -> Layers:
        """Return each member's layer over `text`. No member labels the text of `fit` twice."""
        layers = dict(self._on_raw) if text is self._raw else {}
        for voter in self.voters:
            if not voter.is_cross_validated and voter.name not in layers:
                try:
                    layers[voter.name] = voter.annotate(text, self._slow_gold, self._store)
                except NotCovered:
                    layers[voter.name] = replace(text.unannotated(), name=voter.name)
        stacked = self._with_stacked_layers(text, layers)

        def annotate(voter: Voter) -> Corpus:
            if voter.name in layers:
                return layers[voter.name]
            with muted():
                layer = voter.annotate(stacked if _reads_layers(voter) else text, self._gold)
            warn_if_no_spans(voter.name, layer)
            return detach_layers(layer)

        made = ordered_map(annotate, self.voters, self._settings.jobs)
        return {voter.name: layer for voter, layer in zip(self.voters, made, strict=True)}

    def for_streaming(self) -> "Committee":
        """Return a copy for a worker: it holds no raw text, and trains nothing for each batch."""
        raw, voting = self._raw.unannotated(), {voter.name for voter in self.merger.voters}
        voters = [_train(voter, raw, self._gold) for voter in self.voters if voter.name in voting]
        worker = Committee(voters, replace(self._settings, members=None, jobs=1), self._store)
        worker.merger = replace(worker.merger, weights=self.merger.weights)
        worker._raw, worker._gold, worker._slow_gold = raw[:0], self._gold, self._slow_gold
        stacked = {voter.name for voter in self._stacked}
        worker._stacked = [voter for voter in voters if voter.name in stacked]
        return worker

    def fold_mergers(self) -> list[tuple[FoldLayers, LayerMerger]]:
        """Pair each fold with a merger whose weights were learnt from the other folds only."""
        folds = self.fold_layers
        if len(folds) == 1 and self.merger.weights and len(self.voters) > 1:
            folds = folds[0].halves()
        return [(own, self._weighted_by([f for f in folds if f is not own])) for own in folds]

    def _run_once(self, voter: Voter, baseline: Baseline) -> None:
        log.info(f"Labelling with {voter.name}.")
        text = Corpus.concat([self._raw.unannotated(), self._gold])
        layer = voter.annotate(text, self._slow_gold, self._store)
        on_raw, on_gold = layer[: len(self._raw)], layer[len(self._raw) :]
        self._on_raw[voter.name], self._on_gold[voter.name] = on_raw, on_gold
        if len(layer.spans):  # Otherwise `run_member` has already warned.
            warn_if_no_spans(voter.name, on_raw)
        if voter.uses_gold:
            return
        warn_if_no_label_is_shared(voter.name, layer, self._gold.labels)
        if leak := find_leak(voter, on_raw, on_gold, baseline):
            self.leaks[voter.name] = leak
        elif on_gold.annotated.any():  # Otherwise a teacher cannot learn how far to trust it.
            self._stacked.append(voter)

    def _with_stacked_layers(self, text: Corpus, layers: Layers) -> Corpus:
        if not any(map(_reads_layers, self.voters)):
            return text
        return attach_layers(text, [v.best_spans(layers[v.name]) for v in self._stacked])

    def _run_fold(
        self, texts: dict[str, tuple[Corpus, Corpus]], held: Bools, groups: Ints
    ) -> FoldLayers:
        """Label the `held` gold and a sample of the raw text, without training on that gold."""

        def sample(raw: Corpus) -> Corpus:  # Only the estimate needs the raw text.
            if not self._settings.estimate:
                return raw[:0]
            if self.encoder_teacher:  # A smaller sample would lose most of what it labelled.
                return sample_documents(raw, MAX_STUDENT_CHARACTERS, self._settings.seed)
            return fold_sample(raw, self._settings.seed)

        if self.encoder_teacher:  # It runs first, because it uses every core.
            taught = self.encoder_teacher.fold_layers(self._gold[~held], self._gold[held])

        def annotate(voter: Voter) -> tuple[Corpus, Corpus]:
            name, (raw, gold) = voter.name, texts[voter.name]
            if name in self.leaks:
                return replace(sample(raw), name=name), replace(gold[held].unannotated(), name=name)
            if voter.member is self.encoder_teacher:
                return sample(taught[0]), taught[1]
            if not voter.is_cross_validated:
                return sample(self._on_raw[name]), self._on_gold[name][held]
            raw = sample(raw)
            with muted():
                layer = detach_layers(voter.annotate(Corpus.concat([raw, gold[held]]), gold[~held]))
            return layer[: len(raw)], layer[len(raw) :]

        on_raw, on_gold = {}, {}
        made = ordered_map(annotate, self.voters, self._settings.jobs)
        for voter, pair in zip(self.voters, made, strict=True):
            on_raw[voter.name], on_gold[voter.name] = pair
        return FoldLayers(
            self._gold[~held], sample(self._raw), self._gold[held], groups, on_raw, on_gold
        )

    def _weighted_by(self, folds: Sequence[FoldLayers]) -> LayerMerger:
        return self._fold_merger.with_learnt_weights(*_pool(folds)) if folds else self._fold_merger

    def _without_copies_of_gold(self, merger: LayerMerger) -> LayerMerger:
        """Drop the members that only repeat the gold, which add nothing to a weighted merge.

        A vote keeps them, because its threshold counts on every member.
        """
        copies = [name for name, leak in self.leaks.items() if leak is Leak.ONLY_GOLD]
        if not merger.is_weighted or len(copies) in (0, len(merger.voters)):
            return merger.without([])
        log.warning(
            f"The merge leaves out {' and '.join(copies)}. To use such a member, make it without "
            "the gold's documents."
        )
        return merger.without(copies)


def _reads_layers(voter: Voter) -> bool:
    return isinstance(voter.member, Teacher) and voter.is_cross_validated


def _pool(folds: Sequence[FoldLayers]) -> tuple[Corpus, Layers]:
    """Return the held-out gold of all the folds, and each member's layer over it."""
    layers = {n: Corpus.concat(fold.on_gold[n] for fold in folds) for n in folds[0].on_gold}
    return Corpus.concat(fold.gold for fold in folds), layers


def _train(voter: Voter, raw: Corpus, gold: Corpus) -> Voter:
    """Return the voter with a trained copy of its member, if that is a quick one of Vermeil's."""
    member = voter.member
    if isinstance(member, EncoderTeacher) and member.labeller:
        return replace(voter, member=TaggerMember(member.labeller), source=gold[:0])
    if not isinstance(member, Teacher | TaggerMember) or not member.learns or member.slow:
        return voter
    with muted(), member_errors(member.name):
        trained = member.trained_copy(raw, voter.training_data(gold))
    return replace(voter, member=trained, source=gold[:0])
