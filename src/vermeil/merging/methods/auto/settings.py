"""The hyperparameters of the `auto` merge method."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class AnnotatorPriors:
    """The priors and penalties of `AnnotatorModel`. Strengths are counted in spans."""

    # The rates that are expected before any annotation has been seen.
    miss_rate: float = 0.3
    confusion_rate: float = 0.1
    false_alarm_rate: float = 0.1
    # The shares of exact, shorter, longer, split and crossing boundaries.
    boundary_rates: tuple[float, ...] = (0.9, 0.04, 0.03, 0.02, 0.01)
    # The rates of all annotators together are shrunk towards those above by these strengths.
    pooled_strength: float = 10
    pooled_boundary_strength: float = 20
    # Each annotator's rates are shrunk towards the pooled ones by these.
    annotator_strength: float = 4.0
    annotator_boundary_strength: float = 8.0
    # Agreement alone cannot tell a rare find from a false alarm, nor who is right about a boundary,
    # so EM would drift to an extreme. These shares of the prior rates remain at any volume.
    fixed_boundary_share: float = 0.5
    fixed_false_alarm_share: float = 0.15
    # False alarms coincide at a few tempting places. This is their number for each true span.
    distractors_per_span: float = 3.0
    max_false_alarm_rate: float = 0.5
    # Annotators miss the same hard spans, so a miss is weaker evidence than a mark.
    miss_weight: float = 0.55
    # What boundary errors cost for each mark of a name, in log odds. Any excess is refunded.
    usual_boundary_cost: float = 0.6
    # The cost in log odds of a candidate that an annotator marked in several pieces.
    split_cost: float = 4.0
    # The cost in log odds of lying inside a mark, since marks fall short more than they overshoot.
    enclosed_cost: float = 2.0
    # That cost rises from nothing to all as the share of the mark that sticks out rises through
    # this range. A word more on a long span is as likely to be a slip as a word less.
    enclosed_range: tuple[float, float] = (0.2, 0.4)
    # A mark that covers less than this share of a candidate is ever less likely to be about it.
    min_coverage: float = 0.35


@dataclass(frozen=True, kw_only=True)
class TextModelSettings:
    """When a tagger of the text is trained, and how much its probabilities count."""

    # The tagger is trained only with this many probable spans, and this few labels.
    min_spans: int = 50
    max_labels: int = 60
    folds: int = 2
    max_training_characters: int = 1_500_000
    # With more text than this, few features and a single epoch do as well as the full CRF.
    lean_tagger_characters: int = 100_000
    # It learns from the candidates above the first probability, and reports spans above the second.
    min_training_probability: float = 0.05
    min_probability: float = 0.02
    # Its probabilities are kept this far from 0 and 1.
    smoothing: float = 0.03
    # The weights of its opinions on whether there is a span, on its label and on its boundaries.
    presence_weight: float = 0.5
    label_weight: float = 1.0
    boundary_weight: float = 0.7
    # This is added in log odds, because a tagger misses rare spans more often than it invents any.
    presence_offset: float = 0.7
    # A tagger whose expected recall of the merged spans is lower counts for proportionally less.
    full_weight_recall: float = 0.5
    # A span that nobody marked becomes a candidate above this probability, provided that its
    # annotators together miss more than `min_pooled_miss_rate` of such spans, by the given number
    # of standard errors, and none of them misses less than `min_annotator_miss_rate`.
    min_proposal_probability: float = 0.1
    min_pooled_miss_rate: float = 0.15
    miss_rate_standard_errors: float = 2.0
    min_annotator_miss_rate: float = 0.08


@dataclass(frozen=True, kw_only=True)
class SpanScoreSettings:
    """How much the annotators' own scores for their spans count."""

    # The log odds between an annotator's lowest and highest score on the disputed spans.
    weight: float = 5.0
    # They count in full if the share of the other annotators who confirm a span rises by this much
    # from the lowest score to the highest.
    full_weight_slope: float = 0.3


@dataclass(frozen=True, kw_only=True)
class VagueEdgeSettings:
    """When a label's spans are chosen token by token."""

    # Its edges are vague if two marks of one span differ by more than this many tokens on average.
    max_distance: float = 1.0
    # Where marks have this many tokens on average, the smaller distance is enough.
    long_span_tokens: float = 6
    max_long_span_distance: float = 0.2
    # Two marks are of one span if they share this much of the tokens that either covers.
    min_overlap: float = 0.25
    # The strength of the prior that edges are sharp, in pairs of marks.
    strength: float = 10
    # A model of tokens takes every miss as evidence, so it is not used if more than this share of
    # the responses are misses by sources that cover other ground.
    max_excused_share: float = 0.1
    # A chosen span gives way to one that shares this much of their characters, and whose share of
    # the Borda count is higher by this margin.
    min_variant_overlap: float = 0.6
    variant_margin: float = 0.1


@dataclass(frozen=True, kw_only=True)
class AutoSettings:
    """Every hyperparameter of `Auto`. The manual says on which data the defaults were chosen."""

    priors: AnnotatorPriors = field(default_factory=AnnotatorPriors)
    text: TextModelSettings = field(default_factory=TextModelSettings)
    span_scores: SpanScoreSettings = field(default_factory=SpanScoreSettings)
    vague_edges: VagueEdgeSettings = field(default_factory=VagueEdgeSettings)
    iterations: int = 12
    # EM starts from this much log odds for each vote, plus the logarithm of the span's length.
    initial_vote_weight: float = 2
    # Spans above this probability are kept. F1 peaks at a threshold of about half the F1.
    threshold: float = 0.35
    # A span with uncertain edges is also kept if true spans probably cover this share of it.
    min_expected_coverage: float = 0.7
    # The strength of the prior on an annotator's accuracy, in check questions.
    check_strength: float = 4
    # Annotators are compared on at most this many candidates, which bounds the memory.
    max_dependence_candidates: int = 500_000
    # An annotator is unreliable if its expected correct marks fall short of this precision
    # by the given number of spans.
    min_precision: float = 0.25
    precision_margin: float = 2
    # The model takes mistakes to be independent, and they are not. So scores come from log odds
    # divided by a temperature, and are lowered by the rate of mistakes that everyone shares,
    # which is taken to be proportional to the visible disagreement.
    temperature: float = 3.0
    shared_error_ratio: float = 0.7
    # Gold for this many candidates recalibrates the scores, by a regression with this L2 penalty.
    min_gold_candidates: int = 30
    recalibration_penalty: float = 3.0
    # In that regression, an unmarked span counts as proposed if the tagger's log odds exceed the
    # logarithm of `min_proposal_probability` by this much, which allows for their smoothing.
    proposal_margin: float = 0.35
