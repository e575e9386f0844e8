"""Tag sets other than BIOES.

The `maxent`, `svm`, `transformation` and `encoder` taggers learn IOB2 classes. Class 0 is outside,
and each label then has a begin class and an inside class. `TagSet` converts a classifier's tags, in
any scheme, to the BIOES states that the span decoder reads.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from vermeil.arrays import Bools, Floats, Ints
from vermeil.compiled.simd import padded
from vermeil.corpus import schemes
from vermeil.corpus.schemes import BEGIN, END, INSIDE, OUTSIDE, SINGLE, parse_tag
from vermeil.taggers.decoding.lattice import transition_matrix
from vermeil.taggers.decoding.spans import TokenSpans, roles_and_labels
from vermeil.taggers.training_data import Examples

_MIN_POTENTIAL = 1e-6  # This keeps a legal path open, whatever the classifier says.
_ROLE_LAST = re.compile(r"(.+)[-_]([BIESLU])")
_SPECIAL_TAG = re.compile(r"\[\w+\]|</?\w+>|_?PAD_?|-100")


def iob_tags(labels: tuple[str, ...]) -> list[str]:
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]


def iob_classes(examples: Examples) -> Ints:
    """Return the IOB2 class of each training token."""
    role, label = roles_and_labels(len(examples.labels))
    return np.where(role == OUTSIDE, 0, 2 * label + 2 - np.isin(role, (BEGIN, SINGLE)))[
        examples.state
    ]


def allowed_iob_classes(examples: Examples) -> Ints:
    """Return 1 for each token and class that the annotation allows, in rows padded for SIMD.

    An unmarked token may belong to any label that its annotator was not asked about.
    """
    classes = 1 + 2 * len(examples.labels)
    allowed = np.zeros((len(examples.state), padded(classes)), np.uint8)
    allowed[:, 1:classes] = np.repeat(~examples.asked & (examples.state == 0)[:, None], 2, axis=1)
    allowed[np.arange(len(allowed)), iob_classes(examples)] = 1
    return allowed


def _roles_and_labels(classes: Ints) -> tuple[Ints, Ints]:
    return np.where(classes == 0, OUTSIDE, np.where(classes % 2, BEGIN, INSIDE)), (classes - 1) // 2


def legal_iob_transitions(labels: int) -> Floats:
    role, label = _roles_and_labels(np.arange(1 + 2 * labels))
    return transition_matrix(
        (role != INSIDE) | (label == label[:, None]), role != INSIDE, np.ones(len(role))
    )


def iob_spans(classes: Ints, opens: Bools, log_probability: Floats | None = None) -> TokenSpans:
    """Convert classes to spans. A span's score is the product of its tokens' probabilities."""
    first, last, label = schemes.decode(*_roles_and_labels(classes), opens)
    if log_probability is None:
        return TokenSpans(first, last, label, np.full(len(first), np.nan))
    summed = np.append(0, np.cumsum(log_probability, dtype=np.float64))
    return TokenSpans(first, last, label, np.exp(np.minimum(summed[last] - summed[first], 0)))


def _parse_classifier_tags(tags: list[str]) -> list[tuple[int, str | None]]:
    """Return each tag's role and label. A tag for padding or for later subwords has no label."""
    is_untyped = {"B", "I"} <= set(tags)
    # X marks the later pieces of a word, except in a set of plain labels such as parts of speech.
    has_roles = is_untyped or any(
        parse_tag(tag) or _ROLE_LAST.fullmatch(tag) for tag in tags if tag != "O"
    )

    def parse(tag: str) -> tuple[int, str | None]:
        if _SPECIAL_TAG.fullmatch(tag) or (tag == "X" and has_roles):
            return INSIDE, None
        if is_untyped and len(tag) == 1 and tag in "BIESLU":
            tag = f"{tag}-ENTITY"
        elif not parse_tag(tag) and (match := _ROLE_LAST.fullmatch(tag)):
            tag = f"{match[2]}-{match[1]}"
        return parse_tag("O" if tag == "0" else tag) or (INSIDE, tag)  # Some write O as a zero.

    return list(map(parse, tags))


@dataclass(frozen=True, eq=False)
class TagSet:
    """A classifier's tags, in any scheme. A tag with no prefix, such as `PER`, means `I-PER`."""

    labels: tuple[str, ...]
    role: Ints
    has_label: Bools  # Its shape is (tags, labels).

    @classmethod
    def of(cls, tags: list[str]) -> Self:
        parsed = _parse_classifier_tags(tags)
        labels = tuple(sorted({label for _, label in parsed if label}))
        has_label = np.array(
            [[tag_label == label for label in labels] for _, tag_label in parsed], bool
        )
        return cls(labels, np.array([role for role, _ in parsed]), has_label)

    def _role_probability(self, probabilities: Floats, *roles: int) -> Floats:
        """Return the probability of having one of `roles`, for each token and label."""
        return probabilities @ (self.has_label & np.isin(self.role, roles)[:, None])

    def potentials(self, probabilities: Floats, opens: Bools, strict: bool) -> Floats:
        """Convert each token's tag probabilities to potentials of the BIOES states.

        `opens` marks the first token of each sentence. Unless `strict` is set, an inside tag that
        has no span to continue begins one, as the IOB1 and IO schemes require.
        """
        continues = self._role_probability(probabilities, INSIDE, END)
        begins = np.maximum(probabilities @ self.has_label - continues, 0)
        if not strict:
            left_open = np.roll(self._role_probability(probabilities, BEGIN, INSIDE), 1, axis=0)
            left_open[opens] = 0
            begins, continues = begins + continues * (1 - left_open), continues * left_open
        role, label = roles_and_labels(len(self.labels))
        potentials = np.where(np.isin(role, (INSIDE, END)), continues[:, label], begins[:, label])
        potentials[:, 0] = probabilities[:, self.role == OUTSIDE].sum(axis=1)
        return np.ascontiguousarray(np.maximum(potentials, _MIN_POTENTIAL), np.float32)
