"""The `auto` merge method: a latent model of the true spans, fitted by EM."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from vermeil.arrays import Bools, Floats, expit, logit
from vermeil.corpus.span_array import NO_SPANS, SpanArray
from vermeil.feedback import track
from vermeil.merging.dependence import AnnotatorDependence
from vermeil.merging.judgments import Judgments, Verdict
from vermeil.merging.methods.auto.annotator_model import AnnotatorModel
from vermeil.merging.methods.auto.lattice import SpanLattice
from vermeil.merging.methods.auto.settings import AutoSettings
from vermeil.merging.methods.auto.span_scores import score_evidence
from vermeil.merging.methods.auto.text_model import TextEvidence, add_proposals, predict_spans
from vermeil.merging.methods.auto.vague_edges import chosen_by_tokens, vague_labels
from vermeil.merging.methods.vote import resolve_overlaps
from vermeil.merging.responses import Responses, collect_responses

_CERTAIN = 40.0  # log odds that stand for certainty


@dataclass
class Auto:
    """A semi-Markov model of the true spans, fitted by EM. It needs no gold.

    The truth is a set `S` of candidate spans that do not overlap:

        P(S | responses) is proportional to exp(sum of z(c) for c in S)
        z(c) = log prior(label of c) + s(c) + t(c)
               + sum over annotators a of w(a, c) * log(P_a(r | c is true) / P_a(r is a false alarm))

    Here `r` is what `a` did at `c`. For a miss, the ratio is 1 - recall. For a mark, its numerator
    is recall * P(given label | label) * P(kind of boundary). `AnnotatorModel` estimates these
    rates and adds penalties for boundary errors. The weight `w` discounts near-copies, random
    annotators and sources that cover other ground (`AnnotatorDependence`). The E step is
    forward-backward on `SpanLattice`. The term `s` comes from any scores that the annotators gave
    their spans (`score_evidence`). The term `t` is 0 in a first fit. A tagger is then
    cross-fitted on the result, and gives `t` for a second fit (`TextEvidence`).
    The spans of a label with vague edges are scored in this way, but chosen token by token.

    This carries the annotator model of Dawid and Skene (1979) over to spans, with the lattice of
    Sarawagi and Cohen's (2004) semi-Markov CRF. Raykar et al. (2010), "Learning from crowds",
    likewise use a classifier as the prior.

    Args:
        text: Whether to use the tagger of the text.
        settings: The hyperparameters.

    Example:
        >>> merge_layers(layers, Auto(settings=AutoSettings(threshold=0.6)))
    """

    text: bool = True
    settings: AutoSettings = field(default_factory=AutoSettings)
    gives_probabilities = True
    uses_weights = True

    def decide(self, judgments: Judgments) -> Verdict:
        marks, left_out = judgments.disjoint_spans
        if not len(marks):
            return Verdict(NO_SPANS, np.zeros(0, bool))
        ballots, settings = judgments.ballots, self.settings
        candidates = SpanArray.concat([ballots.candidates, judgments.gold]).distinct()[0]
        step = -(-len(candidates) // settings.max_dependence_candidates)
        evenly_spread = candidates[np.arange(0, len(candidates), step)]
        dependence = AnnotatorDependence(
            collect_responses(evenly_spread, marks, judgments.asked),
            judgments.is_random,
            len(judgments.labels),
        )
        estimator = _Estimator(judgments, candidates, dependence, settings)
        candidates = candidates.scored(estimator.run(estimator.initial_posterior()))
        if self.text and (ballots.votes < ballots.judges).any():
            predicted = predict_spans(judgments, candidates, settings.text)
            if len(predicted):
                del estimator  # two of them would double the peak memory
                candidates, text = add_proposals(judgments, candidates, predicted, settings.text)
                estimator = _Estimator(judgments, candidates, dependence, settings, text)
                estimator.run(candidates.score)
        verdict = replace(estimator.verdict(), copies=dependence.copy_of)
        return _restore_nested(judgments, verdict, left_out) if left_out.any() else verdict


class _Estimator:
    """One run of EM over a fixed set of candidates."""

    def __init__(
        self,
        judgments: Judgments,
        candidates: SpanArray,
        dependence: AnnotatorDependence,
        settings: AutoSettings,
        text: TextEvidence | None = None,
    ):
        responses = collect_responses(candidates, judgments.disjoint_spans[0], judgments.asked)
        self.judgments, self.responses, self.text = judgments, responses, text
        self.settings, self.dependence = settings, dependence
        self.weight = (
            dependence.weights(responses)
            * _annotator_weights(judgments, settings.check_strength)[
                responses.annotator, responses.subject
            ]
        )
        marks, shape = (
            judgments.disjoint_spans[0],
            (len(judgments.annotators), len(judgments.labels)),
        )
        counts = np.bincount(
            marks.annotator * shape[1] + marks.label, minlength=shape[0] * shape[1]
        )
        self.annotator_model = AnnotatorModel(
            responses, self.weight, counts.reshape(shape), settings.priors
        )
        self.score_evidence = score_evidence(judgments, candidates, settings.span_scores)
        self.lattice = SpanLattice(responses.candidates)
        self.truth = judgments.gold_answers(responses.candidates)
        self.marked = responses.total(responses.responded) > 0

    def initial_posterior(self) -> Floats:
        """Trust whatever anyone marked. Votes and then length decide between overlapping spans."""
        spans, votes = (
            self.responses.candidates,
            self.responses.total(self.weight * self.responses.agrees),
        )
        return self._posterior(
            self.settings.initial_vote_weight * votes + np.log(spans.end - spans.start)
        )

    def run(self, posterior: Floats) -> Floats:
        """Run EM from `posterior`, and return each candidate's new posterior."""
        rounds = max(self.settings.iterations, 1)
        for _ in track(range(rounds), "Modelling the annotators", rounds):
            self.log_odds, likelihood = self.annotator_model.log_odds(posterior)
            self.log_odds += self.score_evidence
            if self.text is not None:
                self.log_odds += self.text.if_marked
            unmarked_prior = -_CERTAIN if self.text is None else self.text.if_unmarked
            self.log_odds = np.where(self.marked, self.log_odds, unmarked_prior + likelihood)
            posterior = self._posterior(self.log_odds)
        return posterior

    def _posterior(self, log_odds: Floats) -> Floats:
        with_gold = np.where(np.isnan(self.truth), log_odds, _CERTAIN * (2 * self.truth - 1))
        return self.lattice.probabilities(with_gold)

    def verdict(self) -> Verdict:
        """Score the candidates, and keep the best that do not overlap."""
        responses, spans, settings = self.responses, self.responses.candidates, self.settings
        posterior = self.lattice.probabilities(self.log_odds)
        score = self.lattice.probabilities(self.log_odds / settings.temperature)
        score *= 1 - settings.shared_error_ratio * self._disagreement_rate(posterior)
        if (self.marked & ~np.isnan(self.truth)).sum() >= settings.min_gold_candidates:
            text = np.zeros(len(spans)) if self.text is None else self.text.if_unmarked
            # Gold that nobody proposed is a candidate only where there is gold, so it cannot teach.
            proposed = (responses.total(responses.agrees) > 0) | (
                text > np.log(settings.text.min_proposal_probability) + settings.proposal_margin
            )
            score = posterior = _recalibrate(
                self.judgments,
                responses,
                score,
                text,
                np.where(proposed, self.truth, np.nan),
                settings.recalibration_penalty,
            )
        wanted = (posterior > settings.threshold) | (
            _expected_coverage(spans, posterior) > settings.min_expected_coverage
        )
        vague = vague_labels(self.judgments, self.dependence.excused_share, settings.vague_edges)
        if vague.any():
            chosen = chosen_by_tokens(
                self.judgments, spans, self._mean_weights(), settings.vague_edges
            )
            wanted = np.where(vague[spans.label], chosen, wanted)
        settled = self._is_unanimous(posterior) + 2 * (self.truth == 1)
        wanted, priority = wanted | (settled > 0), posterior + settled
        rows = np.flatnonzero(wanted & (self.truth != 0))
        kept = np.zeros(len(spans), bool)
        kept[rows[spans[rows].select_disjoint(priority[rows].round(6))]] = True
        return Verdict(spans.scored(score), kept)

    def _mean_weights(self) -> Floats:
        """Return the mean weight of each annotator's marks, or 1 if it has none."""
        who, marks = self.responses.annotator, self.responses.agrees
        annotators = len(self.judgments.annotators)
        total, count = (np.bincount(who, own, annotators) for own in (self.weight * marks, marks))
        return np.divide(total, count, out=np.ones(annotators), where=count > 0)

    def _disagreement_rate(self, posterior: Floats) -> float:
        """Return the share of wrong marks on true spans, among the reliable annotators."""
        responses = self.responses
        weight = self.weight * self._is_reliable(posterior, responses.agrees)
        agreeing, speaking = (
            responses.total(weight * own) for own in (responses.agrees, responses.responded)
        )
        return float(posterior @ (speaking - agreeing) / (posterior @ speaking + 1))

    def _is_reliable(self, posterior: Floats, marks: Bools) -> Bools:
        """Return False for the responses of annotators whose `marks` are clearly mostly wrong."""
        who, margin = (
            self.responses.annotator,
            posterior[self.responses.candidate] - self.settings.min_precision,
        )
        return (np.bincount(who, marks * margin) > -self.settings.precision_margin)[who]

    def _is_unanimous(self, posterior: Floats) -> Bools:
        """Return what everyone who was asked marked, unless that is one unreliable annotator."""
        responses = self.responses
        own = responses.agrees
        judges = np.bincount(responses.candidate, minlength=len(posterior))
        checked = own & (judges > 1)[responses.candidate]
        reliable = self._is_reliable(posterior, checked)
        return (responses.total(own) == judges) & (
            (judges > 1) | (responses.total(own & reliable) > 0)
        )


def _expected_coverage(spans: SpanArray, posterior: Floats) -> Floats:
    """Return the expected share of each span that lies in a true span with its label."""
    one, other = spans.overlapping_pairs()
    shared = np.minimum(spans.end[one], spans.end[other]) - np.maximum(
        spans.start[one], spans.start[other]
    )
    backing = shared * posterior[other] * (spans.label[one] == spans.label[other])
    return posterior + np.bincount(one, backing, len(spans)) / (spans.end - spans.start)


def _annotator_weights(judgments: Judgments, check_strength: float) -> Floats:
    """Return a weight near 1 for each annotator and label, from checks and given weights."""
    right, total = judgments.checks.T
    usual = (right.sum() + 1) / (total.sum() + 1)
    accuracy = (right + check_strength * usual) / (total + check_strength)
    weights = np.repeat((accuracy / usual)[:, None], len(judgments.labels), axis=1)
    if judgments.weights is not None:
        given = np.maximum((judgments.weights > 0).sum(axis=0), 1)
        weights *= judgments.weights / np.maximum(judgments.weights.sum(axis=0) / given, 1e-12)
    return weights.astype(np.float32)


def _restore_nested(judgments: Judgments, verdict: Verdict, left_out: Bools) -> Verdict:
    """Add the spans that annotators nested in their own, where most of those asked marked them."""
    ballots, row = judgments.ballots, verdict.spans.find(judgments.ballots.candidates)
    share, kept, score = (
        ballots.votes / ballots.judges,
        verdict.kept.copy(),
        verdict.spans.score.copy(),
    )
    added = (
        resolve_overlaps(ballots, kept[row] | (left_out & (share > 0.5)), share + kept[row])
        & ~kept[row]
    )
    typical = score[kept].mean() if kept.any() else 1
    kept[row[added]], score[row[added]] = True, typical * share[added]
    flattened = int((left_out & ~kept[row]).sum())
    return replace(verdict, spans=verdict.spans.scored(score), kept=kept, flattened=flattened)


def _recalibrate(
    judgments: Judgments,
    responses: Responses,
    score: Floats,
    text: Floats,
    truth: Floats,
    penalty: float,
) -> Floats:
    """Correct `score` by a ridge logistic regression on the gold, with `score` as the offset.

    The features say who marked the span, so this can reveal a mistake that most annotators share.
    """
    from scipy.optimize import minimize

    labels, annotators = len(judgments.labels), len(judgments.annotators)
    before = logit(score.clip(0.01, 0.99))
    rows = np.arange(len(score))
    features = sparse.hstack(
        [
            sparse.csr_array(np.column_stack([np.ones(len(score)), before, text / 2])),
            sparse.csr_array(
                (np.ones(len(rows)), (rows, responses.candidates.label)), (len(rows), labels)
            ),
            responses.matrix(responses.annotator, annotators, responses.agrees),
            responses.matrix(
                responses.annotator * labels + responses.label,
                annotators * labels,
                responses.agrees,
            ),
        ],
        format="csr",
    )
    known = np.flatnonzero(~np.isnan(truth))
    seen, answer = features[known], truth[known]

    def loss(weights: Floats) -> tuple[float, Floats]:
        after = before[known] + seen @ weights
        log_loss = np.logaddexp(0, after).sum() - after @ answer
        gradient = seen.T @ (expit(after) - answer)
        return log_loss + penalty * weights @ weights / 2, gradient + penalty * weights

    optimum = minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B")
    return expit(before + features @ optimum.x)
