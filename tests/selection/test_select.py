from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests.selection.texts import asked, asked_texts, documents
from vermeil import Corpus, Document, Span
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.workflows.selection.pool import read_pool

GOLD = documents(50, 1, sentences=3)
TRUTH = documents(200, 2, sentences=3)
RAW = TRUTH.unannotated()


def tokens_in(texts):
    return len(segment(Corpus.of(texts)))


@pytest.mark.parametrize("gold", [None, GOLD])
@pytest.mark.parametrize("budget", [3, 57, 1000])
def test_a_token_budget_is_filled_and_never_passed(gold, budget):
    result = vermeil.select(RAW, gold=gold, budget=budget)
    assert budget - 6 < result.spent == tokens_in(asked_texts(result.corpus)) <= budget
    assert result.at_random == (result.units if gold is None else 0)


def test_money_is_counted_exactly():
    assert vermeil.select(RAW, budget=0.3, price=0.1).units == 3
    assert vermeil.select(RAW, budget=1, price=0.07, workers=3).spent == 0.84
    assert "does not pay for one" in vermeil.select(RAW, budget=0.05, price=0.1).warnings[0]


def test_a_sentence_costs_its_labels_times_the_workers():
    result = vermeil.select(
        RAW, gold=GOLD, budget=100, unit="sentences", per_label=True, recall=0.8
    )
    labels = list(asked(result.corpus).values())
    assert 2 * sum(map(len, labels)) == result.spent == result.tasks == 100
    assert {1} <= set(map(len, labels))


def test_a_random_sample_asks_every_label_and_is_fair():
    result = vermeil.select(
        RAW, gold=GOLD, budget=1200, unit="sentences", per_label=True, random=True
    )
    assert list(asked(result.corpus).values()) == [("LOC", "PER")] * 300
    share = np.mean([" met " in text for text in asked_texts(result.corpus)])
    assert share == pytest.approx(sum(t.count(" met ") for t in RAW.texts) / 600, abs=0.05)
    for d in result.corpus:
        assert d.extras["drawn"] == [
            {"how": "random", "start": r.start, "end": r.end} for r in d.asked
        ]


def test_text_chosen_on_purpose_never_becomes_a_random_sample():
    kept = vermeil.preempt(RAW, gold=GOLD, method="svm", recall=0.8).corpus
    result = vermeil.select(kept, budget=10**6)
    assert asked(result.corpus) == asked(kept)
    assert all(entry["how"] != "random" for d in result.corpus for entry in d.extras["drawn"])
    assert "not a random sample" in result.warnings[0]


def test_selected_text_holds_more_names_than_random_text():
    def names(**options):
        texts = asked_texts(vermeil.select(RAW, gold=GOLD, budget=600, **options).corpus)
        return sum(word.istitle() for text in texts for word in text.split()[1:])

    assert names() > 1.4 * names(random=True)


@pytest.mark.parametrize("random", [False, True])
def test_repeats_and_the_gold_are_left_out(random):
    tweet = "Huge storm hits Leeds tonight and the river is over the old stone bridge"
    alike = [
        tweet,
        tweet,
        f"RT @ada: {tweet}",
        f"RT @ bo : {tweet.upper()} http://t.co/x1",
        f"so sad {tweet} #storm #uk",
        f"RT @cy: {tweet[:55]}…",
        tweet.replace("old", "new"),
    ]
    in_gold = [GOLD.texts[0], "We do n't know Ada ."]
    different = [
        "Huge storm hits York",
        "the river is over",
        "🙂",
        "🙁",
        "今天北京下雨了",
        "明天上海很热",
    ]
    gold = [GOLD, Document("We don't know Ada.", [Span(14, 17, "PER")])]
    result = vermeil.select(
        Corpus.of(alike + in_gold + different), gold=gold, budget=999, random=random
    )
    texts = asked_texts(result.corpus)
    assert texts[0] in alike
    assert texts[1:] == different


def test_the_unjudged_rest_of_a_gold_document_can_be_chosen():
    text = "Ada left. Bo came to tea."
    gold = Document(text, [Span(0, 3, "PER")], asked=[vermeil.Region(0, 9)])
    assert asked_texts(vermeil.select(Document(text), gold=gold, budget=99).corpus) == [
        "Bo came to tea."
    ]


def test_given_tokens_come_out_unchanged(cli):
    sentences = [["U.S.-led", "talks", ".", "Again"], ["北京", "很", "大"], ["#1", "a/b,c"]]
    Path("raw.conll").write_text("".join(" O\n".join(s) + " O\n\n" for s in sentences))
    vermeil.write(GOLD, "gold.jsonl")
    run = cli(
        "select", "raw.conll", "--gold", "gold.jsonl", "--budget", 9, "-o", "o.conll", "--json"
    )
    assert [
        block.split() for block in Path("o.conll").read_text().strip().split("\n\n")
    ] == sentences
    assert run.json["spent"] == 9
    assert "Write .jsonl" in run.err


def test_a_language_without_spaces_or_capitals():
    rng = np.random.default_rng(0)

    def message(named):
        before, name, after = (
            "".join(map(chr, rng.integers(0x4E00, 0x4E40, n))) for n in (5, 2, 4)
        )
        text = f"{before}在{name}市{after}。" if named else f"{before}{name}{after}。"
        return Document(text, [Span(6, 9, "地名")] * named)

    gold, truth = (Corpus.of(message(i % 3 == 0) for i in range(n)) for n in (90, 150))
    kept = vermeil.preempt(truth, gold=gold, recall=0.9)
    # Every named message is kept. The threshold's margin lets a few of the other 100 through.
    assert sum("市" in text for text in kept.corpus.texts) == 50 <= kept.kept <= 55
    assert vermeil.select(truth, gold=gold, budget=140).spent > 128


def test_same_seed_same_batch_at_any_number_of_jobs():
    def batch(seed, jobs):
        halves = [RAW[:100], RAW[100:]]
        return asked(
            vermeil.select(
                halves, gold=GOLD, budget=400, random_share=0.5, seed=seed, jobs=jobs
            ).corpus
        )

    assert batch(0, 1) == batch(0, 2) != batch(1, 1)


def test_a_shortlist_of_a_large_pool_still_fills_the_budget(monkeypatch):
    monkeypatch.setattr("vermeil.workflows.selection.selector.BATCH_SHORTLIST_TOKENS", 100)
    retweets = Corpus.of(f"RT @u{n}: Zo Qix Wuj met Xa Yeb near Qo Jix" for n in range(300))
    result = vermeil.select([retweets, RAW], gold=GOLD, budget=300)
    assert 290 < result.spent <= 300
    assert sum("Qix" in text for text in result.corpus.texts) <= 1


def test_a_pool_past_its_limit_is_sampled_evenly():
    pool = read_pool(RAW.batches(1000), 0, max_characters=6000)
    numbers = [int(name.split("-")[1]) for batch in pool.batches() for name in batch.ids]
    assert 4000 < pool.characters <= 6000
    assert np.mean(numbers) == pytest.approx(100, abs=25)


@pytest.mark.parametrize("gold", [None, GOLD])
@pytest.mark.parametrize("texts", [[], ["", " "]])
def test_nothing_to_choose_from(gold, texts):
    assert vermeil.select([Corpus.of(texts)] * bool(texts), gold=gold, budget=9).units == 0


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--budget 0", 2, "above 0"),
        ("--budget nan", 2, "above 0"),
        ("--budget 5 --unit money", 2, "--price"),
        ("--budget 5 --unit words", 2, "tokens, sentences, money"),
        ("--budget 5 --per-label", 2, "--label"),
        ("--budget 5 --recall 0.9", 2, "--per-label"),
        ("--budget 5 --random-share 10", 2, "from 0 to 1"),
        ("--budget 5 --gold raw.jsonl", 1, "no annotation"),
    ],
)
def test_bad_requests(cli, options, status, message):
    vermeil.write(RAW[:3], "raw.jsonl")
    assert (
        message in cli("select", "raw.jsonl", *options.split(), "-o", "o.jsonl", status=status).err
    )
