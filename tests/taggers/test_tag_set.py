"""Tag probabilities to spans. This part of the encoder needs no PyTorch."""

import itertools
from collections import Counter

import numpy as np
import pytest

from vermeil import Corpus
from vermeil.corpus.schemes import tags_to_spans
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.taggers.decoding.spans import (
    DecoderOutput,
    decode_potentials,
    legal_transitions,
    roles_and_labels,
)
from vermeil.taggers.decoding.tag_sets import TagSet


def spans(probabilities, tags, min_probability, strict):
    tokens = segment(Corpus.of([" ".join("x" * len(probabilities))]))
    tag_set = TagSet.of(tags)
    output = DecoderOutput.allocate(
        len(tokens), len(tag_set.labels), min_probability, with_marginals=False
    )
    potentials = tag_set.potentials(probabilities, tokens.opens, strict)
    transitions = legal_transitions(*roles_and_labels(len(tag_set.labels)))
    decode_potentials(potentials, tokens.sentence_bounds, transitions, output)
    result = output.spans.head(output.span_count[0])
    return {
        (a, b, tag_set.labels[label]): score for a, b, label, score in zip(*result, strict=True)
    }


def test_span_probabilities_match_a_sum_over_every_legal_sequence():
    tags = ["I-A", "O", "B-B", "B-A", "I-B"]
    probabilities = np.random.default_rng(0).dirichlet(np.ones(5), 4)
    mass, total = Counter(), 0
    for path in itertools.product(range(5), repeat=4):
        own = [tags[tag] for tag in path]
        if all(b[0] != "I" or a[1:] == b[1:] for a, b in itertools.pairwise(["O", *own])):
            weight = probabilities[range(4), path].prod()
            total += weight
            mass.update(dict.fromkeys(tags_to_spans(own), weight))
    expected = {span: own / total for span, own in mass.items() if own / total > 0.02}
    assert spans(probabilities, tags, 0.02, strict=True) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "sequence",
    [
        "B-A I-A B-A O B-B",
        "I-A I-A B-A O I-B",
        "B-A E-A S-A O S-B",
        "B-A L-A U-A 0 U-B",
        "B_A I_A B_A O B_B",
    ],
)
def test_a_ready_classifier_may_use_any_scheme(sequence):
    tags = sorted(set(sequence.split()))
    sure = np.eye(len(tags))[[tags.index(tag) for tag in sequence.split()]]
    assert set(spans(sure, tags, 0.5, strict=False)) == {(0, 2, "A"), (2, 3, "A"), (4, 5, "B")}


def test_tags_with_no_prefix_run_together():
    assert set(spans(np.eye(2)[[1, 1, 0]], ["O", "PER"], 0.5, strict=False)) == {(0, 2, "PER")}


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ("O B I", "ENTITY"),
        ("O PER-B PER-I", "PER"),
        ("O B-PER I-PER [PAD] X [CLS] [SEP] <pad>", "PER"),
    ],
)
def test_the_tag_sets_of_published_classifiers(tags, label):
    tags = tags.split()
    assert TagSet.of(tags).labels == (label,)
    sure = np.eye(len(tags))[[1, 2, 1, 0]]
    assert set(spans(sure, tags, 0.5, strict=False)) == {(0, 2, label), (2, 3, label)}


def test_x_is_a_label_among_parts_of_speech():
    assert TagSet.of(["NOUN", "X"]).labels == ("NOUN", "X")
