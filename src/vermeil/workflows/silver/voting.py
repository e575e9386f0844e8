"""The committee's voters, their weights, and the merge of their layers into silver."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vermeil.arrays import Bools, Floats
from vermeil.corpus import Corpus
from vermeil.corpus.absence import limit_to_labels
from vermeil.corpus.relabelling import LabelSpellings, known_labels, rename_labels
from vermeil.corpus.sampling import sample_documents
from vermeil.feedback import muted, track
from vermeil.members import Member, gives_candidates, is_slow, run_member
from vermeil.members.protocol import segments_like_gold
from vermeil.merging import Merged, merge_layers
from vermeil.merging.methods import get_method
from vermeil.merging.preparation import prepare_judgments
from vermeil.scoring import score
from vermeil.settings.silver import SilverSettings
from vermeil.taggers import ProbabilisticTagger
from vermeil.workflows.silver.overlap import numbered, numbered_gold, restrict_layer

Layers = dict[str, Corpus]  # Each voter's layer over the same documents, by the voter's name.
LabelWeights = dict[str, dict[str, float]]  # Each voter's weight for each label.

_MERGE_BATCH_CHARACTERS = 4_000_000
_MIN_TARGET_PROBABILITY = 0.02  # The student does not see less probable candidates.
_MAX_AGREEMENT_CHARACTERS = 300_000
_MIN_SOURCE_AGREEMENT = 0.95  # From this F1, the source and the silver share a convention.
_F1_SCALE = 0.05  # In the prior, a member that is this far behind in F1 has 1/e of the weight.
_PRIOR_STRENGTH = 1.0  # The L2 penalty on the distance of the log weights from their prior.
_LOG_WEIGHT_RANGE = (-25, 15)


@dataclass(frozen=True, eq=False)
class Voter:
    """A member with its part in a committee.

    Attributes:
        name: Its name, which is unique in the committee.
        source: Gold from another domain, which it learns from beside any other gold.
        labels: The labels of the task. The member's own labels take their spelling.
        uses_gold: Whether it learns from the gold.
        default_weight: Its weight where there is no gold to learn one from.
        is_source_model: Whether it is the teacher that is trained on the source alone.
    """

    name: str
    member: Member
    source: Corpus
    labels: list[str]
    uses_gold: bool
    default_weight: float
    is_source_model: bool = False

    @property
    def is_cross_validated(self) -> bool:
        """Whether it is trained again for each fold."""
        return self.uses_gold and not is_slow(self.member)

    def training_data(self, gold: Corpus) -> Corpus:
        sees_gold = self.uses_gold or segments_like_gold(self.member)
        parts = [self.source, gold] if sees_gold else [self.source]
        return Corpus.concat(part for part in parts if len(part))

    def annotate(self, text: Corpus, gold: Corpus, store: Path | None = None) -> Corpus:
        """Run the member, and return its layer under this voter's name."""
        layer = run_member(self.member, text, self.training_data(gold), store)
        spellings, own_labels = LabelSpellings(self.labels), sorted(known_labels(layer))
        if any(spellings.of(label) != label for label in own_labels):
            layer = rename_labels(layer, spellings.of, own_labels)[0]
        return replace(layer, name=self.name, annotators=[self.name] * len(layer))

    def best_spans(self, layer: Corpus) -> Corpus:
        """Return its layer without the improbable and overlapping candidates."""
        if not gives_candidates(self.member):
            return layer
        likely = layer.spans[layer.spans.score > ProbabilisticTagger.threshold]
        return replace(layer, spans=likely.flattened(likely.score))


@dataclass(frozen=True, eq=False)
class LayerMerger:
    """Merges the voters' layers. With no `weights`, each voter has its default weight."""

    voters: Sequence[Voter]
    settings: SilverSettings
    weights: LabelWeights | None = None

    @property
    def labels(self) -> list[str]:
        """The labels of the task. With none, the silver has whatever the members find."""
        return self.voters[0].labels

    @property
    def is_weighted(self) -> bool:
        """Whether the method takes a weighted mean of the members' span probabilities."""
        return bool(getattr(get_method(self.settings.method), "averages_span_scores", False))

    def restrict(self, layer: Corpus, text: Corpus | None = None) -> Corpus:
        """Limit a layer to the task's labels, and to the regions that `text` asks about."""
        return restrict_layer(layer, self.labels or layer.labels, text)

    def merge(self, layers: Mapping[str, Corpus], text: Corpus) -> Merged:
        """Merge the layers, which lie over the documents of `text`."""
        votes, weights = [], {}
        for voter in self.voters:
            layer = layers[voter.name] if self.is_weighted else voter.best_spans(layers[voter.name])
            votes.append(numbered(self.restrict(layer, text)))
            if layer.annotated.any():
                weight = self.weights[voter.name] if self.weights else voter.default_weight
                weights[voter.name] = weight
        with muted():
            merged = merge_layers(
                votes,
                self.settings.method,
                trim=self.settings.trim,
                weights=weights if self.is_weighted else None,
                threshold=self.settings.threshold,
                flat=True,
                seed=self.settings.seed,
            ).with_ids(text.ids)
        silver = replace(merged.corpus, name="silver")
        if self.labels:  # The members' other labels were dropped, so the silver must not deny them.
            if not (known := known_labels(silver)) <= set(self.labels):
                silver = rename_labels(silver, {label: label for label in self.labels}.get, known)[
                    0
                ]
            silver = limit_to_labels(silver, self.labels)
        return replace(merged, corpus=silver)

    def merge_in_batches(self, layers: Mapping[str, Corpus], text: Corpus) -> tuple[Corpus, Corpus]:
        """Return the silver and the student's targets. Working in batches bounds the memory."""
        silver, targets, done = [], [], 0
        count = math.ceil(text.size / _MERGE_BATCH_CHARACTERS)
        for batch in track(text.batches(_MERGE_BATCH_CHARACTERS), "Merging", count):
            rows = slice(done, done + len(batch))
            merged = self.merge({v.name: layers[v.name][rows] for v in self.voters}, batch)
            silver.append(replace(merged.corpus))  # The copy drops the arrays cached for merging.
            targets.append(self.training_targets(merged))
            done += len(batch)
        return Corpus.concat(silver), Corpus.concat(targets)

    @staticmethod
    def training_targets(merged: Merged) -> Corpus:
        """Return every candidate with its probability or, after a vote, the winners as certain."""
        silver = merged.corpus
        if merged.scores_are_probabilities:
            spans = merged.candidates[merged.candidates.score > _MIN_TARGET_PROBABILITY]
        else:
            spans = replace(silver.spans, score=np.ones(len(silver.spans)), extras=None)
        return replace(silver, spans=spans)[silver.annotated]

    def compatible_source(self, layers: Mapping[str, Corpus], silver: Corpus) -> Corpus:
        """Return the source, asked only about the labels whose convention matches the silver's.

        Those are the labels on which the model of the source almost agrees with the silver. For
        them, the source is simply more training data.
        """
        voter = next((voter for voter in self.voters if voter.is_source_model), None)
        if voter is None:
            return silver[:0]
        merged, own = (
            numbered(sample_documents(layer, _MAX_AGREEMENT_CHARACTERS, self.settings.seed))
            for layer in (silver, layers[voter.name])
        )
        with muted():
            by_label = score(merged, voter.best_spans(own), self.settings.trim).labels
        agreed = [label for label, scores in by_label.items() if scores.f1 >= _MIN_SOURCE_AGREEMENT]
        if not agreed:
            return voter.source[:0]
        asked = voter.source.with_spans(voter.source.spans, labels=agreed)
        return restrict_layer(voter.source, agreed, asked)

    def member_f1(self, gold: Corpus, layers: Mapping[str, Corpus]) -> dict[str, float]:
        """Return the F1 of each voter that judged any of the gold."""
        gold, f1 = numbered_gold(gold), {}
        for voter in self.voters:
            if layers[voter.name].annotated.any():
                found = voter.best_spans(numbered(self.restrict(layers[voter.name])))
                with muted():
                    f1[voter.name] = score(gold, found, self.settings.trim).f1
        return f1

    def with_learnt_weights(self, gold: Corpus, layers: Mapping[str, Corpus]) -> "LayerMerger":
        """Return a merger whose weights are learnt from layers over held-out gold."""
        if not (self.is_weighted and (f1 := self.member_f1(gold, layers))):
            return self
        votes = [numbered(self.restrict(layers[voter.name])) for voter in self.voters]
        with muted():
            weights = _learn_weights(votes, f1, numbered_gold(gold), self.settings.trim)
        return replace(self, weights=weights)

    def without(self, names: Collection[str]) -> "LayerMerger":
        """Return a merger of the other voters, whose weights add up to 1 for each label."""
        voters = [voter for voter in self.voters if voter.name not in names]
        if not self.weights:
            return replace(self, voters=voters)
        kept = {voter.name: self.weights[voter.name] for voter in voters}
        weights = {
            name: {
                label: round(weight / sum(other[label] for other in kept.values()), 6)
                for label, weight in own.items()
            }
            for name, own in kept.items()
        }
        return replace(self, voters=voters, weights=weights)


def _learn_weights(
    layers: Sequence[Corpus], f1: Mapping[str, float], gold: Corpus, trim: bool
) -> LabelWeights:
    """Return the weights whose mean of the members' span probabilities is nearest to the gold.

    This is stacked regression (Breiman 1996). The prior comes from each member's `f1`, so a weak
    member gets almost no weight, however many like it there are. The overall weights are in turn
    the prior for each label, so a label with little gold stays close to them.
    """
    judgments, _ = prepare_judgments(layers, gold, trim, None, 0)
    ballots, names, truth = judgments.ballots, judgments.annotators, judgments.truth
    asked, probability = np.zeros((2, len(truth), len(names)))
    asked[ballots.candidate, ballots.annotator] = 1
    scores = np.nan_to_num(ballots.score, nan=1).clip(0, 1)
    probability[ballots.candidate, ballots.annotator] = ballots.marked * scores

    def fit(rows: Bools, prior: Floats) -> Floats:
        return _fit_log_weights(asked[rows], probability[rows], truth[rows], prior)

    in_gold = ~np.isnan(truth)
    prior = np.array([f1[name] for name in names]) / _F1_SCALE
    overall = fit(in_gold, prior - prior.max())
    weights: LabelWeights = {name: {} for name in names}
    for number, label in enumerate(judgments.labels):
        own = np.exp(fit(in_gold & (ballots.candidates.label == number), overall))
        for name, weight in zip(names, own / own.sum(), strict=True):
            weights[name][label] = round(max(float(weight), 1e-4), 4)
    # A member that judged no gold, such as a file that covers only the raw text, counts as average.
    average = dict.fromkeys(judgments.labels, 1 / len(weights))
    return {layer.name: weights.get(layer.name, average) for layer in layers}


def _fit_log_weights(asked: Floats, probability: Floats, truth: Floats, prior: Floats) -> Floats:
    """Minimise the squared error. The matrices have a row per candidate and a column per member."""
    from scipy.optimize import minimize

    def loss_and_gradient(log_weights: Floats) -> tuple[float, Floats]:
        shares = asked * np.exp(log_weights)
        shares /= shares.sum(axis=1, keepdims=True)
        merged = (shares * probability).sum(axis=1)
        # The best overall scale is applied, so that a member cannot earn weight by keeping quiet.
        scale = (merged @ truth) / max(merged @ merged, 1e-9)
        error, drift = scale * merged - truth, log_weights - prior
        gradient = scale * (error[:, None] * shares * (probability - merged[:, None])).sum(axis=0)
        loss = (error**2).sum() + _PRIOR_STRENGTH * (drift**2).sum()
        return loss, 2 * (gradient + _PRIOR_STRENGTH * drift)

    bounds = [_LOG_WEIGHT_RANGE] * len(prior)
    return minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
