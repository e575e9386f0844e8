import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vermeil import Corpus, Document, InputError, Region, Span
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.trimming import trim_spans


@st.composite
def documents(draw):
    text = draw(st.text(min_size=1, max_size=12))
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    span = st.builds(lambda e, label: Span(*e, label), edges, st.sampled_from("AB"))
    asked = st.none() | st.lists(edges.map(lambda e: Region(*e, ["A"])), max_size=2)
    return Document(
        text,
        draw(st.none() | st.lists(span, max_size=4)),
        draw(st.none() | st.just("d")),
        asked=draw(asked),
    )


@given(st.lists(documents(), max_size=6), st.integers(1, 30))
def test_columns_give_back_the_documents(docs, size):
    corpus = Corpus.of(docs)
    assert list(corpus) == docs
    assert list(corpus[::-1]) == docs[::-1]
    assert list(Corpus.concat(corpus.batches(size))) == docs


@given(st.lists(documents(), max_size=4))
def test_flattening_keeps_the_longest_of_overlapping_spans(docs):
    corpus = Corpus.of(docs)
    for doc, flat in zip(docs, corpus.with_spans(corpus.spans.flattened()), strict=True):
        kept = []
        for span in sorted(doc.spans or (), key=lambda s: (s.start - s.end, s.start, s.label)):
            if all(max(span.start, k.start) >= min(span.end, k.end) for k in kept):
                kept.append(span)
        assert list(flat.spans) == sorted(kept)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (Document("abc", [Span(1, 4, "A")], id="d7"), "'d7': the span from 1 to 4 does not fit"),
        (Document("abc", tokens=[(0, 2), (1, 3)]), "overlaps the one before"),
        (Document("abc", asked=[Region(0, 9)]), "asked region from 0 to 9"),
    ],
)
def test_offsets_that_do_not_fit_are_refused(document, cause):
    with pytest.raises(InputError, match=cause):
        Corpus.of([document])


def test_a_cut_sentence_keeps_its_spans_and_what_was_asked():
    whole = Document(
        "Ada left. Leeds won.", [Span(10, 15, "ORG")], "d", asked=[Region(10, 20, ["ORG"])]
    )
    corpus = Corpus.of([whole])
    first, second = cut(corpus, segment(corpus).sentence_table())
    assert (first.id, first.asked, first.spans) == ("d#0", (), ())
    assert (second.id, second.asked, second.spans) == (
        "d#10",
        (Region(labels=["ORG"]),),
        (Span(0, 5, "ORG"),),
    )


@pytest.mark.parametrize(
    ("phrase", "core"),
    [
        ("the protein's site", "protein's site"),
        ("often causes", "causes"),
        ("(The in-frame gene), of", "in-frame gene"),
        ("it", ""),
    ],
)
def test_trimming(phrase, core):
    corpus = Corpus.of([Document(phrase, [Span(0, len(phrase), "NP")])])
    table = trim_spans(corpus, corpus.spans)
    assert phrase[table.start[0] : table.end[0]] == core
    assert np.array_equal(corpus.spans.end, [len(phrase)])
