import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

import vermeil
from tests.reports.pages import MARKUP, SAMPLE, assert_inert, parsed, rows, texts
from tests.scoring.reference import layer, marked
from vermeil import Corpus, Document, Region, Span
from vermeil.reports.passages import passages


def test_every_sentence_and_span_is_on_the_page(cli):
    assert cli("view", SAMPLE / "test.jsonl", "-o", "page.html").out == "Showing 40 documents.\n"
    page, corpus = parsed("page.html"), vermeil.read(SAMPLE / "test.jsonl")
    assert " ".join(texts(page, "text")) == " ".join(corpus.texts)
    assert page.xpath("//mark/@data-name") == [s.label for d in corpus for s in d.spans]
    assert page.xpath("//h3/text()") == corpus.ids


@given(st.data())
def test_any_overlapping_spans_cover_their_own_text(data):
    text = data.draw(st.text("ab <&א😀", min_size=1, max_size=20))
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    spans = [Span(*pair, f"L{i}") for i, pair in enumerate(data.draw(st.lists(edges, max_size=5)))]
    shown = html.fromstring(str(passages([("", [[Document(text, spans)]])])))
    assert texts(shown, "text") == [text]
    lanes = {}
    for span in spans:
        marks = shown.xpath("//mark[@title=$label]", label=span.label)
        assert "".join(mark.text_content() for mark in marks) == text[span.start : span.end]
        (lanes[span],) = {mark.get("style") for mark in marks}
    overlapping = [(a, b) for a in spans for b in spans if a < b and b.start < a.end]
    assert all(lanes[a] != lanes[b] for a, b in overlapping)


def test_layers_line_up_and_equal_answers_share_a_row(tmp_path):
    layers = [
        layer("[Ada|PER] left. [Rome|LOC] fell.", name="a"),
        layer("[Ada|PER] left . [Rome|ORG] fell .", name="b"),
        layer("[Ada|PER] left. [Rome|LOC] fell.", name="c"),
    ]
    vermeil.view(layers, tmp_path / "page.html")
    agreed, disputed = parsed(tmp_path / "page.html").find_class("passage")
    assert rows(agreed) == [("all 3", ["PER"])]
    assert rows(disputed) == [("a, c", ["LOC"]), ("b", ["ORG"])]
    assert not agreed.find_class("disputed")
    assert len(disputed.xpath(".//mark[contains(@class, 'disputed')]")) == 2


def test_silence_where_nobody_asked_is_no_dispute(tmp_path):
    people = layer("[Ada|PER] left Leeds for Rome", name="b", asked=[Region(0, 14, ["PER"])])
    vermeil.view(
        [layer("[Ada|PER] left [Leeds|LOC] for [Rome|PER]"), people], tmp_path / "page.html"
    )
    page = parsed(tmp_path / "page.html")
    assert not page.find_class("disputed")
    assert texts(page, "unasked") == [" for Rome"]
    assert texts(page, "who") == ["corpus", "b only PER"]


def test_a_selection_shows_what_it_asks_and_raw_text_is_plain(tmp_path):
    vermeil.view(Document("It rained. Ada left.", asked=[Region(11, 20)]), tmp_path / "page.html")
    assert texts(parsed(tmp_path / "page.html"), "unasked") == ["It rained."]
    vermeil.view(Corpus.of(["It rained.", "", " "]), tmp_path / "page.html")
    assert texts(parsed(tmp_path / "page.html"), "text") == ["It rained."]
    assert not parsed(tmp_path / "page.html").find_class("unasked")


def test_a_large_corpus_shows_a_stated_sample_that_repeats_with_its_seed(cli):
    def shown(*options):
        cli("view", SAMPLE / "raw.jsonl", "-o", "page.html", "--limit", 7, *options)
        return parsed("page.html").xpath("//h3/text()")

    assert len(shown()) == 7
    assert "a random sample of 7 of 148 documents" in texts(parsed("page.html"), "lead")[0]
    assert shown() == shown() != shown("--seed", 1)


def test_a_huge_document_is_cut_short_and_says_so():
    result = vermeil.view(Corpus.of(["It rained. " * 5000, "word " * 1000]), limit=2)
    assert result.to_json()["shown_sentences"] == 200
    assert "Cut short after 195 sentences: 1 document" in str(result)


def test_the_sample_can_be_drawn_from_a_label_or_from_disagreements(cli):
    vermeil.write(
        layer("[Ada|PER] left. It rained.", "[Rome|LOC] fell.", "[Oslo|LOC] grew."), "a.jsonl"
    )
    vermeil.write(layer("Ada left. It rained.", "[Rome|LOC] fell.", "Oslo grew."), "b.jsonl")

    def shown(*options):
        cli("view", "a.jsonl", "b.jsonl", "-o", "page.html", *options)
        return [texts(own, "text")[0] for own in parsed("page.html").find_class("passage")]

    assert shown("--label", "LOC") == ["Rome fell.", "Oslo grew."]
    assert shown("--disagreements") == ["Ada left.", "Oslo grew."]
    assert shown("--disagreements", "--label", "LOC") == ["Oslo grew."]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-o", "a.jsonl"], 1, "would replace the input"),
        (["-o", "page.html", "--label", "per"], 2, "Choose from: PER"),
        (["-o", "page.html", "--disagreements"], 2, "need two layers"),
    ],
)
def test_bad_usage_writes_nothing(cli, tmp_path, arguments, status, message):
    vermeil.write(layer("[Ada|PER] left."), "a.jsonl")
    assert message in cli("view", "a.jsonl", *arguments, status=status).err
    assert [path.name for path in tmp_path.iterdir() if path.name != ".vermeil"] == ["a.jsonl"]


def test_markup_in_a_corpus_stays_text(tmp_path):
    span = Span(0, 20, MARKUP, 0.5, {"voters": [MARKUP]})
    documents = [Document(MARKUP, [span][:n], MARKUP, f"{MARKUP}{n}") for n in (0, 1)]
    vermeil.view(Corpus.of(documents, MARKUP), tmp_path / "page.html")
    page = parsed(tmp_path / "page.html")
    assert_inert(page)
    assert page.xpath("//mark/@data-name") == page.xpath("//h3/text()") == [MARKUP]


def test_notebooks_show_documents_corpora_and_results():
    document = marked("[Ada|PER] left <b>")
    assert rows(html.fromstring(document._repr_html_())) == [("", ["PER"])]
    assert "&lt;b&gt;" in document._repr_html_()
    corpus = vermeil.read(SAMPLE / "test.jsonl")
    shown = html.fromstring(corpus._repr_html_())
    assert shown.xpath("//h3/text()") == corpus.ids[:5]
    assert "40 documents, 237 spans" in shown.text_content()
    assert "0 documents" in Corpus.of([])._repr_html_()
    result = vermeil.evaluate(corpus[:2], corpus[:2])
    for value in (result, result.scores, vermeil.agree([corpus[:2]] * 2), vermeil.view(corpus[:2])):
        assert "<table" in value._repr_html_()
        assert "<script" not in value._repr_html_()


def test_a_document_without_an_id_is_titled_by_its_first_words(tmp_path):
    long = "Ada left Leeds on a wet morning, and she did not once look back."
    vermeil.write(Corpus.of([long, "It\nrained."]), tmp_path / "in.jsonl")  # this generates ids
    vermeil.view(tmp_path / "in.jsonl", tmp_path / "page.html")
    titles = [title.text_content() for title in parsed(tmp_path / "page.html").iter("h3")]
    assert titles == ["Ada left Leeds on a wet morning, and she did not…", "It rained."]
