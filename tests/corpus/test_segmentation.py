from itertools import pairwise, product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vermeil import Corpus, Document, Span
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.corpus.segmentation.sentences import MAX_SENTENCE_TOKENS
from vermeil.corpus.tokens import fit_to_tokens

AWKWARD = st.text(
    st.sampled_from(
        [
            *"abXY019 \n\r\t.-'’/():@#+!?\"_<",
            "é",
            "\u0301",
            "\u200d",
            "👩",
            "🇳",
            "中",
            "。",
            "\xa0",
            "\ud800",
        ]
    ),
    max_size=40,
) | st.text(max_size=30)


def sentences(text, conventions=None):
    corpus = text if isinstance(text, Corpus) else Corpus.of([text])
    tokens = segment(corpus, *filter(None, [conventions]))
    words, bounds = [tokens.words[i] for i in tokens.vocabulary.ids], tokens.sentence_bounds
    return [" ".join(words[a:b]) for a, b in pairwise(bounds)]


def tokenised(lines):
    documents = []
    for line in lines:
        ends = [i for i, character in enumerate(line + " ") if character == " "]
        documents.append(
            Document(line, [], tokens=list(zip([0] + [e + 1 for e in ends], ends, strict=False)))
        )
    return Corpus.of(documents)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IL-2 rose (p<0.05).", ["IL-2 rose ( p < 0.05 ) ."]),
        (
            "Kang et al. (2012) grew E. coli. p53 fell.",
            ["Kang et al. ( 2012 ) grew E. coli .", "p53 fell ."],
        ),
        ("It binds NF-kappa B. Cells died.", ["It binds NF-kappa B .", "Cells died ."]),
        ("Ask Dr. J. Smith in the U.S. He knows.", ["Ask Dr. J. Smith in the U.S.", "He knows ."]),
        ("CD4+ cells, 1,000.5 +/- 3", ["CD4+ cells , 1,000.5 +/- 3"]),
        ("Ada's cat doesn't.", ["Ada 's cat does n't ."]),
        ('"Why?" she said. "No."', ['" Why ? " she said .', '" No . "']),
        (
            "@ada #nlp (https://x.org/a_(b)?c=1). :)",
            ["@ada #nlp ( https://x.org/a_(b)?c=1 ) .", ":)"],
        ),
        ("hi👨‍👩‍👧👍🏽🇳🇱🇧🇪", ["hi 👨‍👩‍👧 👍🏽 🇳🇱 🇧🇪"]),
        ("北京很大。我用iPhone。", ["北 京 很 大 。", "我 用 iPhone 。"]),
        ("cafe\u0301 नमस्ते", ["cafe\u0301 नमस्ते"]),
        ("A title\r\nThe body.", ["A title", "The body ."]),
        (
            "She went to New\nYork and then\nwent home.\n\nEnd",
            ["She went to New York and then went home .", "End"],
        ),
        ("H. pylori-positive in No. 5 (P<.05)", ["H. pylori-positive in No. 5 ( P < .05 )"]),
        ("As shown.1,2 It fell.[3] So", ["As shown . 1,2", "It fell . [ 3 ]", "So"]),
        ("We left.They saw Leeds-http://t.co/c", ["We left .", "They saw Leeds - http://t.co/c"]),
        ("好!走", ["好 !", "走"]),
        (" \n", []),
    ],
)
def test_raw_text(text, expected):
    assert sentences(text) == expected


EVERY_JOIN = Conventions(
    frozenset(map("".join, product(" a0", "<>'\"-.(:/_@", " a0"))), keep_brackets=True
)


@given(st.lists(AWKWARD, max_size=4), st.sampled_from([Conventions(), EVERY_JOIN]))
@example(["see <http://example.org> now", "'www.' .a:// www."], EVERY_JOIN)
def test_every_printed_character_is_in_exactly_one_token(texts, conventions):
    corpus = Corpus.of(texts)
    tokens = segment(corpus, conventions)
    table = corpus.table_from_positions(tokens.start, tokens.end)
    assert (tokens.start < tokens.end).all()
    assert (tokens.end[:-1] <= tokens.start[1:]).all()
    for doc, text in enumerate(texts):
        own = table[table.doc == doc]
        kinds = corpus.kinds[corpus.base[doc] :]
        printed = "".join(
            character for character, kind in zip(text, kinds, strict=False) if kind > 2
        )
        assert "".join(text[a:b] for a, b in zip(own.start, own.end, strict=True)) == printed
    assert sentences(corpus) == [sentence for text in texts for sentence in sentences(text)]


def test_text_with_no_full_stop_is_divided_but_not_truncated():
    found = sentences("word " * (2 * MAX_SENTENCE_TOKENS + 7))
    assert [len(sentence.split()) for sentence in found] == [
        MAX_SENTENCE_TOKENS,
        MAX_SENTENCE_TOKENS,
        7,
    ]


def test_given_tokens_and_sentences_stay_beside_raw_documents():
    given = Document("a-b. c d", tokens=[(0, 1), (1, 4), (5, 8)], sentences=[(0, 1), (1, 8)])
    assert sentences(Corpus.of(["One. Two.", given, "x-y"])) == [
        "One .",
        "Two .",
        "a",
        "-b. c d",
        "x-y",
    ]


def test_conventions_follow_the_training_tokens():
    text = "T-cell's CD4(+) 5% approx. prot. ends"
    whole = tokenised(["the B-cell CD8(+) prot. rose 7% in Ada's test"] * 9)
    split = tokenised(["the B - cell CD8 ( + ) rose 7 % in Ada 's test"] * 9)
    assert sentences(text, learn_conventions(whole)) == ["T-cell's CD4(+) 5% approx. prot. ends"]
    assert sentences(text, learn_conventions(split)) == [
        "T - cell 's CD4 ( + ) 5 % approx. prot . ends"
    ]


def test_spans_that_stop_at_hyphens_teach_the_tokeniser_to_split_there():
    gold = Corpus.of([Document("DM-associated genes", [Span(0, 2, "Disease")])] * 3)
    assert sentences("ALD-linked", learn_conventions(gold)) == ["ALD - linked"]


def test_awkward_gold_spans_are_kept_or_counted():
    text = "Londoners left. Rome fell to New York City"
    spans = [
        Span(0, 6, "LOC"),
        Span(10, 20, "X"),
        Span(29, 37, "LOC"),
        Span(29, 42, "LOC"),
        Span(9, 10, "X"),
    ]
    flat = fit_to_tokens(segment(Corpus.of([Document(text, spans)])))
    covered = [
        text[flat.tokens.start[a] : flat.tokens.end[b - 1]]
        for a, b in zip(flat.first, flat.last, strict=True)
    ]
    assert covered == ["London", "left. Rome", "New York City"]
    assert flat.tokens.opens.sum() == 1
    assert list(flat.counts.values()) == [1, 1, 1, 1]
