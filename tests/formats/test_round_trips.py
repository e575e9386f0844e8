"""Awkward text survives every writable format, up to the losses that the conversion states."""

import random

import pytest

import vermeil
from tests.formats.samples import GOLD, STANDOFF, marked, through
from vermeil import Document, InputError, Region, Span
from vermeil.corpus.schemes import SCHEMES

ON_TOKENS = ["conllu", "parquet", "arrow", pytest.param("docbin", marks=pytest.mark.slow)]
EVERY = [*STANDOFF, "pubtator", "conll", *ON_TOKENS]
WORDS = [
    "Ada",
    "IL-2",
    "😀",
    "👩‍👩‍👧",
    "e\u0301te\u0301",
    "北京",
    "שלום",
    "<b>&amp;",
    '"q"',
    "#tag",
    "=1+1",
    "_",
    "a|b",
    "\\n",
    "𝛼",
    ".",
    "'",
]
SPACES = [
    " ",
    " ",
    " ",
    "  ",
    "\r\n",
    "\n",
    "\n\n",
    "\r",
    "\t",
    "\u00a0",
    "\u2009",
    "\u3000",
    "\u2028",
    "\x85",
    "",
]


def random_documents(seed, overlapping):
    rng, documents = random.Random(seed), []
    for number in range(40):
        text, words = rng.choice(["", "", " ", "\r\n"]), []
        for word in rng.choices(WORDS, k=rng.randint(1, 12)):
            words.append((len(text), len(text) + len(word)))
            text += word + rng.choice(SPACES)
        spans, at = set(), 0
        while (at := at + rng.randint(0, 2)) < len(words):
            last = min(at + rng.randint(0, 2), len(words) - 1)
            spans.add(Span(words[at][0], words[last][1], rng.choice(["PER", "geo-loc", "地名"])))
            at = at + 1 if overlapping else last + 1
        documents.append(Document(text, sorted(spans), f"d{number:02}"))
    return documents


def essentials(documents):
    return [(doc.id, doc.text, sorted(doc.spans)) for doc in documents]


@pytest.mark.parametrize("format", [*STANDOFF, *ON_TOKENS])
def test_text_and_spans_come_back_exactly(format, tmp_path):
    documents = random_documents(1, overlapping=format in [*STANDOFF, "docbin"])
    assert essentials(through(format, documents, tmp_path)[0]) == essentials(documents)


def test_pubtator_keeps_offsets_and_loses_only_line_breaks(tmp_path):
    documents = random_documents(2, overlapping=True)
    back, losses = through("pubtator", documents, tmp_path)
    assert "line breaks as spaces" in losses
    for before, after in zip(documents, back, strict=True):
        assert after.spans == before.spans
        assert all(
            a == b or (a.isspace() and b == " ")
            for a, b in zip(before.text, after.text, strict=True)
        )


@pytest.mark.parametrize("scheme", sorted(SCHEMES.keys() - {"io"}))
def test_conll_keeps_spans_and_loses_only_spacing(scheme, tmp_path):
    def squeezed(corpus):
        return [[("".join(text.split()), label) for text, label in own] for own in marked(corpus)]

    documents = random_documents(3, overlapping=False)
    assert squeezed(through("conll", documents, tmp_path, scheme=scheme)[0]) == squeezed(documents)
    assert vermeil.stats(tmp_path / "out.conll").invalid_tag_sequences == 0


@pytest.mark.parametrize("format", EVERY)
def test_unannotated_never_becomes_empty_unasked(format, tmp_path):
    documents = [*GOLD, Document("Bob went unread.", id="d3")]
    back, losses = through(format, documents, tmp_path)
    assert marked(back)[:2] == marked(GOLD)
    assert marked(back)[2:] == [None] or (len(back) == 2 and "left out 1 document" in losses)
    assert marked(through(format, documents, tmp_path, assume_outside=True)[0])[2] == []


@pytest.mark.parametrize("format", EVERY)
def test_raw_text_stays_raw(format, tmp_path):
    back, _ = through(
        format,
        [Document("Ada left. It rained.", id="a"), Document("So did Bob.", id="b")],
        tmp_path,
    )
    assert marked(back) == [None, None]


@pytest.mark.parametrize("format", EVERY)
def test_a_partly_judged_sentence_is_kept_partial_or_refused(format, tmp_path):
    partial = Document("Ada met Bob.", [Span(0, 3, "PER")], "d", asked=[Region(0, 7)])
    if format in ("brat", "xmi", "bdocjs", "pubtator", "conll") or format[:4] in ("bioc", "gate"):
        with pytest.raises(InputError, match="`assume_outside=True`"):
            through(format, [partial], tmp_path)
        assert not list(tmp_path.iterdir())
    else:
        assert through(format, [partial], tmp_path)[0][0].asked == (Region(0, 7),)


@pytest.mark.parametrize("format", EVERY)
def test_whatever_is_lost_is_stated(format, tmp_path):
    spans = [
        Span(0, 26, "D", 0.5, {"fragments": [[0, 6], [19, 26]]}),
        Span(11, 26, "D", extras={"concept": "M:1"}),
    ]
    back, losses = through(
        format,
        [Document("breast and ovarian cancers", spans, "d", "ann", extras={"year": 1999})],
        tmp_path,
    )
    doc = back[0]
    first, *others = sorted(doc.spans)
    kept = {
        "overlapped": bool(others),
        "score": first.score == 0.5,
        "discontinuous": (first.extras or {}).get("fragments") == [[0, 6], [19, 26]],
        "annotator": doc.annotator == "ann",
        "the id": doc.id == "d",
        "fields of 1 document": doc.extras == {"year": 1999},
        "fields of 1 span": bool(others) and others[0].extras == {"concept": "M:1"},
    }
    assert {what: what not in losses for what in kept} == kept


def test_losses_are_summed_over_batches_and_shards(cli, tmp_path):
    line = Document("word " * 60_000, [Span(0, 9, "A"), Span(5, 9, "B")])
    for name in "ab":
        vermeil.write([line] * 2, tmp_path / f"{name}.jsonl")
    done = cli("convert", "a.jsonl", "b.jsonl", "-o", "out/", "--to", "conll", "--json")
    assert done.err.count("overlapped") == 1
    assert done.json["losses"][0].startswith("4 spans overlapped")
