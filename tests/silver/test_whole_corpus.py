"""`corpus.jsonl`: gold where there is gold, and silver elsewhere."""

from dataclasses import replace

import vermeil
from tests import sample
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.segmentation.segmenter import learn_conventions
from vermeil.taggers import Tagger
from vermeil.workflows.silver.whole_corpus import whole_corpus


class Fixed(Tagger):
    """Marks the first word of every text."""

    name = "fixed"
    fit = state = restore = None

    def find_spans(self, batch):
        first = [Document(text, [Span(0, text.index(" "), "MODEL")]) for text in batch.texts]
        return Corpus.of(first).spans


def combined(raw, silver, gold):
    raw, silver, gold = map(Corpus.of, (raw, silver, gold))
    whole = Corpus.concat(whole_corpus(raw, silver, gold, Fixed(), learn_conventions(raw)))
    assert whole.annotated.all() and set(whole.asked) == {None}
    return [[(d.covered(s), s.label, s.extras["origin"]) for s in d.spans] for d in whole]


def test_a_tokenised_gold_sentence_is_placed_in_its_raw_document():
    text = "Bo sang. Then, Ada left Leeds."
    silver = Document(text, [Span(0, 2, "PER")], asked=[Region(0, 8)])
    gold = Document("Then , Ada left Leeds .", [Span(7, 10, "PER")])
    assert combined([text], [silver], [gold]) == [[("Bo", "PER", "silver"), ("Ada", "PER", "gold")]]


def test_gold_for_one_label_leaves_the_others_to_the_silver():
    text = "Ada left Leeds for Rome."
    silver = Document(text, [Span(9, 14, "LOC"), Span(19, 23, "PER")])
    gold = Document(text, [Span(0, 3, "PER")], asked=[Region(labels=["PER"])])
    expected = [("Ada", "PER", "gold"), ("Leeds", "LOC", "silver")]
    assert combined([text], [silver], [gold]) == [expected]


def test_gold_outside_the_raw_text_follows_it_and_the_model_fills_the_gaps():
    text = "Cy sang. Di left. Ed ran."
    rounds = [
        Document(text, [Span(9, 11, "PER")], "g", asked=[Region(9, 17)]),
        Document(text, [Span(18, 20, "PER")], "g", asked=[Region(18, 25)]),
    ]
    assert combined(["No silver here."], [], rounds) == [
        [("No", "MODEL", "silver")],
        [("Cy", "MODEL", "silver"), ("Di", "PER", "gold"), ("Ed", "PER", "gold")],
    ]


def test_it_converts_whole_where_documents_are_partly_gold(cli):
    gold, raw = list(vermeil.read(sample.GOLD))[:12], vermeil.read(sample.RAW).texts[:12]
    mixed = [Document(f"{a.text}\n\n{b}", id=a.id) for a, b in zip(gold, raw, strict=True)]
    asked = [
        replace(own, text=whole.text, asked=[Region(0, len(own.text))])
        for own, whole in zip(gold, mixed, strict=True)
    ]
    vermeil.silver(mixed, "out", gold=asked, estimate=False, jobs=1)
    whole = vermeil.read("out/corpus.jsonl")
    by_origin = [[s for s in own.spans if s.extras["origin"] == "gold"] for own in whole]
    assert by_origin == [sorted(own.spans) for own in gold]
    assert len(whole.spans) > sum(map(len, by_origin))
    for name in ("whole.pubtator", "whole.conll"):
        assert "assume-outside" not in cli("convert", "out/corpus.jsonl", "-o", name).err
        assert len(vermeil.read(name).spans) == len(whole.spans)
