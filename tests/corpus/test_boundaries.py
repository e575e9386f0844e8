"""Models learn to find spans that end inside a token or cross a false sentence break."""

import re
from dataclasses import replace
from itertools import product

import pytest

import vermeil
from tests.corpus.test_segmentation import sentences
from vermeil import Corpus, Document, Span
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, segment
from vermeil.corpus.segmentation.sentences import MAX_SENTENCE_TOKENS
from vermeil.corpus.tokens import fit_to_tokens

PLACES = ["Berlin", "Paris", "London", "Madrid", "Oslo", "Bergen"]
GENES = ["IL-2", "CD4", "IL-6", "CD28", "TLR4", "IL-12"]
# Frames, and names of which the last is never seen in training.
CASES = {
    "korean": (
        ["나는 [{}]에서 갔다.", "그는 [{}]에 산다.", "우리는 [{}]까지 걸었다."],
        ["서울", "부산", "대전", "광주", "인천", "수원"],
    ),
    "turkish": (["Dün [{}]'da kaldım.", "Yarın [{}]'dan geliyor."], PLACES),
    "finnish": (["Asun [{}]issa nyt.", "Tulin [{}]ista eilen."], PLACES),
    "hebrew": (
        ["אני גר ב[{}] היום.", "הוא נסע ל[{}] אתמול."],
        ["חיפה", "אילת", "עכו", "צפת", "נתניה", "אשדוד"],
    ),
    "arabic": (
        ["أسكن ب[{}] الآن.", "سافر ل[{}] أمس."],
        ["دمشق", "تونس", "عمان", "صنعاء", "حلب", "جدة"],
    ),
    "german": (["Die [{}]reise war schön.", "Der Anti[{}]marsch begann."], PLACES),
    "thai": (["ฉันไป[{}]เมื่อวาน"], ["ลำปาง", "ภูเก็ต", "ตรัง", "ระยอง", "น่าน", "ลำพูน"]),
    "hashtags": (["so good #[{}] now", "wow #Visit[{}]2024 again"], PLACES),
    "genes": (["The [{}]R chain rose.", "We used anti-[{}] antibody."], GENES),
    "exclamation": (["She joined [{}! Media] last year."], PLACES),
    "full stop": (["She joined [Univ. Hosp. {}] last year."], PLACES),
    "line break": (["She joined [{}\nMedia] last year."], PLACES),
}


def marked(text):
    """A document in which each stretch in square brackets is a span."""
    found = re.finditer(r"\[(.*?)\]", text, re.DOTALL)
    spans = [Span(m.start() - 2 * n, m.end() - 2 * n - 2, "X") for n, m in enumerate(found)]
    return Document(re.sub(r"[\[\]]", "", text), spans)


def seen_and_unseen(case):
    frames, names = CASES[case]
    return (
        Corpus.of([marked(frame.format(name)) for name, frame in product(own, frames)])
        for own in (names[:-1], names[-1:])
    )


def f1(model, gold):
    return vermeil.evaluate(gold, vermeil.tag(model, gold)).f1


@pytest.mark.parametrize("text", ["나는 [서울]에서 갔다.", "He joined [Yahoo! Japan] today."])
def test_one_sentence_is_learnt_and_saved(text, tmp_path):
    gold = Corpus.of([marked(text)])
    vermeil.save(vermeil.train(gold), tmp_path / "model")
    assert f1(tmp_path / "model", gold) == 1


@pytest.mark.parametrize("case", CASES)
def test_unseen_names_are_found_beside_the_same_affixes(case, caplog):
    seen, unseen = seen_and_unseen(case)
    model = vermeil.train(seen)
    assert (f1(model, seen), f1(model, unseen)) == (1, 1)
    assert "cannot represent" not in caplog.text


@pytest.mark.parametrize("tagger", ["hmm", "maxent", "svm", "transformation"])
@pytest.mark.parametrize("case", ["korean", "exclamation"])
def test_every_tagger_learns_the_boundaries(tagger, case):
    seen, _ = seen_and_unseen(case)
    assert f1(vermeil.train(seen, tagger=tagger), seen) == 1


def with_tokens(document):
    return replace(document, tokens=[m.span() for m in re.finditer(r"\S+", document.text)])


def test_given_tokens_are_cut_only_if_the_gold_cut_its_own():
    seen, unseen = seen_and_unseen("korean")
    given = Corpus.of(map(with_tokens, unseen))
    assert f1(vermeil.train(Corpus.of(map(with_tokens, seen))), given) == 1
    whole = vermeil.tag(vermeil.train(seen), given)[0]
    assert [whole.text[span.start : span.end] for span in whole.spans] == ["수원에서"]


def test_given_sentences_are_joined_only_if_the_gold_crossed_its_own():
    raw = marked("At [Yahoo! Japan] now")
    given = replace(raw, sentences=[(0, 9), (10, 19)])
    for gold, count in ((raw, 2), (given, 1)):
        assert len(sentences(Corpus.of([given]), learn_conventions(Corpus.of([gold])))) == count


def test_one_odd_span_among_many_changes_only_its_own_place():
    usual = [marked("Rats and [cats] ran. They hid.")] * 200
    odd = [marked("The [tumour]s grew."), marked("It [fell. The] end.")]
    conventions = learn_conventions(Corpus.of(usual + odd))
    assert sentences("Dogs fell. They had tumours. It fell. The end", conventions) == [
        "Dogs fell .",
        "They had tumour s .",
        "It fell . The end",
    ]


def test_text_that_was_not_asked_about_does_not_count_against_an_affix():
    document = marked("[서울]에서 " + "학교에서 " * 100)
    asked = replace(document, asked=[vermeil.Region(0, 4)])
    assert sentences("수원에서", learn_conventions(Corpus.of([document]))) == ["수원에서"]
    assert sentences("수원에서", learn_conventions(Corpus.of([asked]))) == ["수원 에서"]


def test_joined_sentences_keep_to_the_longest_length():
    conventions = learn_conventions(Corpus.of([marked("[Go! Go]")]))
    found = sentences("Go! " * MAX_SENTENCE_TOKENS, conventions)
    assert max(len(sentence.split()) for sentence in found) <= MAX_SENTENCE_TOKENS


def test_any_span_without_white_space_at_its_edges_fits_after_learning():
    text = "a\u0301b-1.X! 中文。Y\n\nz's (U.S.) 👩‍👧 http://a.b/c"
    edges = [i for i, character in enumerate(text) if not character.isspace()]
    for start, last in product(edges[::2], edges[::3]):
        gold = Corpus.of([Document(text, [Span(min(start, last), max(start, last) + 1, "X")])])
        conventions = Conventions.from_json(learn_conventions(gold).to_json())
        assert fit_to_tokens(segment(gold, conventions)).exact == 1


def test_training_counts_the_spans_that_it_cannot_represent(caplog):
    spans = [Span(0, 8, "X"), Span(4, 8, "X"), Span(9, 12, "X"), Span(14, 18, "X")]
    vermeil.train(Corpus.of([Document("New York is a city", spans)]))
    assert "cannot represent 2 of 4 spans: 1 overlapped" in caplog.text
    assert "1 began or ended with white space" in caplog.text
