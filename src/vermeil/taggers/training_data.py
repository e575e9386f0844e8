"""A tagger's training corpora, and their conversion to sentences with a target for each token."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools, Floats, Ints, ranges, run_numbers
from vermeil.compiled.simd import padded
from vermeil.corpus import Corpus, schemes
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.corpus.tokens import Tokens, fit_to_tokens
from vermeil.errors import InputError
from vermeil.feedback import count_noun, log
from vermeil.taggers.decoding.spans import MAX_LABELS, roles_and_labels, state_count, state_of

CERTAIN = 255  # Targets are stored as bytes, and this value means probability 1.
SILVER_WEIGHT = 0.5  # Beside gold, a silver sentence has this weight.
_MIN_SILVER_PROBABILITY = 0.4  # A less probable silver span is used only in soft targets.


def _empty_corpus() -> Corpus:
    return Corpus.of_texts([])


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The corpora that a tagger learns from.

    Args:
        gold: Trusted annotation.
        silver: Automatic annotation. A span's score is its probability, so spans may overlap.
        raw: Unannotated text, from which a tagger may learn word features.

    Example:
        >>> data = TrainingData(gold=vermeil.read("gold.conll"))
    """

    gold: Corpus = field(default_factory=_empty_corpus)
    silver: Corpus = field(default_factory=_empty_corpus)
    raw: Corpus = field(default_factory=_empty_corpus)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        labels = tuple(sorted({*self.gold.labels, *self.silver.labels}))
        name = (self.gold if len(self.gold) else self.silver).name
        if not labels:
            remedy = "Give annotated text; if the tags are in another column, give `column=...`."
            raise InputError.at(name, None, "there are no spans to learn from", remedy)
        if len(labels) > MAX_LABELS:
            cause = f"there are {len(labels):,} labels, and a tagger takes at most {MAX_LABELS}"
            raise InputError.at(name, None, cause, "Merge or drop labels with `map_labels=...`.")
        return labels

    @cached_property
    def conventions(self) -> Conventions:
        return learn_conventions(self.gold if len(self.gold) else self.silver)

    @cached_property
    def examples(self) -> "Examples":
        return _make_examples(self)


@dataclass(frozen=True, eq=False)
class Examples:
    """The annotated sentences with their targets, gold first.

    Attributes:
        state: Each token's BIOES state. For uncertain silver, this is the best guess.
        targets: A value from 0 to CERTAIN for each token and state. Usually it says whether the
            annotation allows the state, and an unmarked token may have any label that was not
            asked about. In a soft sentence it is the state's probability, given whether the
            previous token left a span open.
        soft: Whether each sentence has probabilities as its targets.
        weight: Each sentence's weight in the loss.
        asked: Whether the annotator was asked about each token and label.
    """

    tokens: Tokens
    labels: tuple[str, ...]
    state: Ints
    targets: Ints
    soft: Bools
    weight: Floats
    asked: Bools

    @property
    def is_known(self) -> Bools:
        """Whether the annotation fixes the state of each token."""
        return (self.state > 0) | self.asked.all(axis=1)


def _make_examples(data: TrainingData) -> Examples:
    labels = data.labels
    _warn_of_several_annotators(data.gold)
    gold, silver = (_annotated_only(corpus) for corpus in (data.gold, data.silver))
    probability = np.where(
        (silver.spans.score >= 0) & (silver.spans.score <= 1), silver.spans.score, 1
    )
    scored = replace(silver.spans, score=probability)
    likely = scored[probability >= _MIN_SILVER_PROBABILITY]
    corpus = Corpus.concat([gold, replace(silver, spans=likely.flattened(likely.score))])
    flat = fit_to_tokens(segment(corpus, data.conventions).split_unspaced_words())
    for change in flat.changes:
        log.warning(f"{(gold if len(gold) else silver).name}: {change}.")
    tokens = flat.tokens
    state = state_of(
        *schemes.encode(flat.first, flat.last, flat.spans.label_indices(labels), len(tokens))
    )
    asked = asked_mask(corpus, tokens.start, tokens.end, labels)
    targets = _allowed_states(state, asked)

    firsts, lengths = tokens.sentence_bounds[:-1], np.diff(tokens.sentence_bounds)
    is_silver = tokens.start[firsts] >= corpus.base[len(gold)]
    soft = (
        is_silver
        & np.logical_and.reduceat(asked.all(axis=1), firsts)
        & bool((probability < 1).any())
    )
    if soft.any():
        rows = np.repeat(soft, lengths)
        candidates = replace(scored, doc=scored.doc + len(gold))
        first, last = tokens.token_ranges(candidates)
        sentence = run_numbers(tokens.sentence_bounds)
        usable = first < last
        usable[usable] = sentence[first[usable]] == sentence[last[usable] - 1]
        spans = (
            first[usable],
            last[usable],
            candidates.label_indices(labels)[usable],
            probability[usable],
        )
        _fill_soft_targets(targets, rows, *spans, len(labels))

    kept = np.logical_or.reduceat(asked.any(axis=1) | (state > 0), firsts)
    if not kept.all():
        rows = np.repeat(kept, lengths)
        tokens = Tokens(corpus, tokens.start[rows], tokens.end[rows], tokens.opens[rows])
        state, targets, asked = state[rows], targets[rows], asked[rows]
    weight = np.where(is_silver & (len(gold) > 0), SILVER_WEIGHT, 1).astype(np.float32)
    return Examples(tokens, labels, state, targets, soft[kept], weight[kept], asked)


def _warn_of_several_annotators(gold: Corpus) -> None:
    if len(set(gold.annotators)) > 1 and len(
        set(zip(gold.texts, gold.annotators, strict=True))
    ) > len(set(gold.texts)):
        log.warning(
            f"{gold.name}: some texts have several annotators, and all are learnt. Run `vermeil merge` first."
        )


def _annotated_only(corpus: Corpus) -> Corpus:
    if corpus.annotated.all():
        return corpus
    log.warning(
        f"{corpus.name}: passed over {count_noun(int((~corpus.annotated).sum()), 'document')} with no annotation."
    )
    return corpus[corpus.annotated]


def _allowed_states(state: Ints, asked: Bools) -> Ints:
    states = state_count(asked.shape[1])
    targets = np.zeros((len(state), padded(states)), np.uint8)
    targets[np.arange(len(state)), state] = CERTAIN
    unknown = np.flatnonzero((state == 0) & ~asked.all(axis=1))
    targets[unknown, 1:states] = np.repeat(~asked[unknown], 4, axis=1) * np.uint8(CERTAIN)
    return targets


def _fill_soft_targets(
    targets: Ints,
    rows: Bools,
    first: Ints,
    last: Ints,
    label: Ints,
    probability: Floats,
    labels: int,
) -> None:
    covered, span = ranges(first, last), np.repeat(np.arange(len(first)), last - first)
    opens, closes = covered == first[span], covered == last[span] - 1
    role = np.select(
        [opens & closes, opens, closes],
        [schemes.SINGLE, schemes.BEGIN, schemes.END],
        schemes.INSIDE,
    )
    mass = np.zeros((len(targets), state_count(labels)), np.float32)
    np.add.at(mass, (covered, state_of(role, label[span])), probability[span])
    mass[:, 0] = np.maximum(1 - mass.sum(axis=1), 0)
    # Normalise within each group of states that have the same legal predecessors.
    state_role, state_label = roles_and_labels(labels)
    group = np.where(np.isin(state_role, (schemes.INSIDE, schemes.END)), state_label, -1)
    mass[:, 0] += 1e-6  # Outside gets all the probability where no other state has any.
    for members in (group == g for g in range(-1, labels)):
        part = mass[:, members]
        mass[:, members] = part / np.maximum(part.sum(axis=1, keepdims=True), 1e-9)
    targets[rows, : mass.shape[1]] = np.rint(mass[rows] * CERTAIN)
