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
        target_row: Each token's row of `targets`, or -1 if its state is certain.
        targets: A value from 0 to CERTAIN for each state of the uncertain tokens. Usually it says
            whether the annotation allows the state, and an unmarked token may have any label that
            was not asked about. In a soft sentence it is the state's probability, given whether
            the previous token left a span open.
        soft: Whether each sentence has probabilities as its targets.
        weight: Each sentence's weight in the loss.
        asked: Whether the annotator was asked about each token and label.
    """

    tokens: Tokens
    labels: tuple[str, ...]
    state: Ints
    target_row: Ints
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

    firsts, lengths = tokens.sentence_bounds[:-1], np.diff(tokens.sentence_bounds)
    kept = np.logical_or.reduceat(asked.any(axis=1) | (state > 0), firsts)
    fully_asked = asked.all(axis=1)
    uncertain = np.flatnonzero((state == 0) & ~fully_asked & np.repeat(kept, lengths))
    targets = _allowed_states(asked[uncertain])
    is_silver = tokens.start[firsts] >= corpus.base[len(gold)]
    soft = is_silver & np.logical_and.reduceat(fully_asked, firsts) & bool((probability < 1).any())
    if soft.any():
        candidates = replace(scored, doc=scored.doc + len(gold))
        first, last = tokens.token_ranges(candidates)
        sentence = run_numbers(tokens.sentence_bounds)
        usable = first < last
        usable[usable] = sentence[first[usable]] == sentence[last[usable] - 1]
        usable[usable] = soft[sentence[first[usable]]]
        spans = (
            first[usable],
            last[usable],
            candidates.label_indices(labels)[usable],
            probability[usable],
        )
        covered, probabilities = _soft_targets(*spans, len(labels))
        uncertain, targets = np.append(uncertain, covered), np.vstack([targets, probabilities])
    target_row = np.full(len(state), -1, np.int32)
    target_row[uncertain] = np.arange(len(uncertain))

    if not kept.all():
        rows = np.repeat(kept, lengths)
        tokens = Tokens(corpus, tokens.start[rows], tokens.end[rows], tokens.opens[rows])
        state, target_row, asked = state[rows], target_row[rows], asked[rows]
    weight = np.where(is_silver & (len(gold) > 0), SILVER_WEIGHT, 1).astype(np.float32)
    return Examples(tokens, labels, state, target_row, targets, soft[kept], weight[kept], asked)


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


def _allowed_states(asked: Bools) -> Ints:
    """Return the targets of unmarked tokens, which may have any label that was not asked about."""
    states = state_count(asked.shape[1])
    targets = np.zeros((len(asked), padded(states)), np.uint8)
    targets[:, 0] = CERTAIN
    targets[:, 1:states] = np.repeat(~asked * np.uint8(CERTAIN), 4, axis=1)
    return targets


def _soft_targets(
    first: Ints, last: Ints, label: Ints, probability: Floats, labels: int
) -> tuple[Ints, Ints]:
    """Return the tokens that the spans cover, and their targets."""
    token, span = ranges(first, last), np.repeat(np.arange(len(first)), last - first)
    opens, closes = token == first[span], token == last[span] - 1
    role = np.select(
        [opens & closes, opens, closes],
        [schemes.SINGLE, schemes.BEGIN, schemes.END],
        schemes.INSIDE,
    )
    covered, row = np.unique(token, return_inverse=True)
    targets = np.zeros((len(covered), padded(state_count(labels))), np.uint8)
    cells, cell = np.unique(
        row * targets.shape[1] + state_of(role, label[span]), return_inverse=True
    )
    mass, (cell_row, state) = np.bincount(cell, probability[span]), divmod(cells, targets.shape[1])
    # Outside gets all the probability where no other state has any.
    outside = np.maximum(1 - np.bincount(cell_row, mass), 0) + 1e-6
    cell_row = np.append(cell_row, np.arange(len(covered)))
    state, mass = np.append(state, np.zeros_like(covered)), np.append(mass, outside)
    # Normalise within each group of states that have the same legal predecessors.
    state_role, state_label = roles_and_labels(labels)
    group_of = np.where(np.isin(state_role, (schemes.INSIDE, schemes.END)), state_label + 1, 0)
    group = np.unique(cell_row * (labels + 1) + group_of[state], return_inverse=True)[1]
    share = mass / np.maximum(np.bincount(group, mass), 1e-9)[group]
    targets[cell_row, state] = np.rint(share * CERTAIN)
    return covered, targets
