"""Where the annotators agree, the result is what they said."""

from dataclasses import replace
from pathlib import Path

import pytest

import vermeil
from tests.merging.panels import annotator, layer, marked, truth, worker
from vermeil import Corpus, Span
from vermeil.merging import METHODS, merge_layers

TRUTH = truth(250)
# Both leave the first name of every tenth sentence unmarked, where a tagger expects one.
GOLD = annotator(TRUTH, None, lambda d: d.spans[1:] if d.id.endswith("0") else d.spans)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("errors", [0.03, 0.3])
def test_nothing_is_added_beside_a_careful_annotator(method, errors):
    layers = [worker(GOLD, "a", 0, 0.02, 0.01), worker(GOLD, "b", 1, errors, errors / 2)]
    merged = merge_layers(layers, method)
    for result, one, other in zip(merged.corpus, *layers, strict=True):
        assert {*one.spans} & {*other.spans} <= {*result.spans} <= {*one.spans, *other.spans}


@pytest.mark.slow
def test_spans_that_partial_sources_miss_are_added_as_the_models_own(cli):
    layers = [worker(TRUTH, name, seed, 0.4, 0) for seed, name in enumerate("ab")]
    merged = vermeil.merge(layers, "out.jsonl", report="page.html")
    added = []
    for result, real, one, other in zip(vermeil.read("out.jsonl"), TRUTH, *layers, strict=True):
        own = [span for span in result.spans if span not in (*one.spans, *other.spans)]
        assert own == [span for span in result.spans if span.extras.get("inferred")]
        assert not (own and one.spans == other.spans)
        added += [span in real.spans for span in own]
    assert sum(added) >= 0.8 * len(added) >= 4
    assert merged.to_json()["inferred"] == len(added)
    for shown in (str(merged), Path("page.html").read_text()):
        assert f"The model added {len(added)} spans that no annotator marked" in shown


def test_dawid_skene_does_not_piece_spans_together():
    text = "the Bank of New York Mellon fell"
    phrases = ["Bank of New", "Bank of New York Mellon fell", "the Bank of New York"]
    layers = [layer(str(i), text, f"{phrase}/ORG") for i, phrase in enumerate(phrases)]
    [kept] = marked(merge_layers(layers, "dawid-skene").corpus)
    assert kept.removesuffix("/ORG") in phrases


def test_fields_on_which_a_spans_annotators_agree_are_kept():
    def linked(name, note):
        span = Span(0, 5, "LOC", extras={"kb_id": "Q39121", "note": note})
        return Corpus.of([replace(layer(name, "Leeds won.")[0], spans=[span])])

    [span] = merge_layers([linked("a", "city"), linked("b", "club")]).corpus[0].spans
    assert span.extras == {"kb_id": "Q39121", "voters": ["a", "b"]}
