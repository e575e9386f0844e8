import random
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import vermeil
from tests.scoring.reference import LABELS, chunks, conll, layer, marked, random_tags
from vermeil import Corpus, Document, InputError, Region, Span
from vermeil.corpus.layers import AlignedLayers
from vermeil.scoring.comparisons import Comparisons


@pytest.fixture(scope="module")
def crowd():
    """Four annotators who each skip sentences, and their label for each token (NaN if unseen)."""
    rng, documents, values = random.Random(3), [], []
    for number, rows in enumerate(random_tags(1, systems=4)):
        values.append([])
        for s, tags in enumerate(rows):
            if rng.random() < 0.3:
                values[-1] += [np.nan] * len(tags)
                continue
            values[-1] += [0 if tag == "O" else 1 + LABELS.index(tag[2:]) for tag in tags]
            spans = [Span(3 * a, 3 * b - 1, label) for a, b, label in chunks(tags)]
            documents.append(Document(" ".join(["ab"] * len(tags)), spans, f"s{s}", f"w{number}"))
    return vermeil.agree(Corpus.of(documents)), np.array(values), documents


def test_alpha_equals_the_krippendorff_package(crowd):
    krippendorff = pytest.importorskip("krippendorff")
    result, values, _ = crowd

    def alpha(data):
        return pytest.approx(krippendorff.alpha(data, level_of_measurement="nominal"))

    assert result.alpha == alpha(values)
    for number, label in enumerate(LABELS, 1):
        assert result.labels[label].alpha == alpha(np.where(values >= 0, values == number, np.nan))
    for number in range(4):
        assert result.annotators[f"w{number}"].alpha == alpha(np.delete(values, number, 0))


def test_kappa_equals_scikit_learn(crowd):
    result, values, _ = crowd
    for a, b in combinations(range(4), 2):
        shared = ~np.isnan(values[a] + values[b])
        expected = cohen_kappa_score(values[a, shared], values[b, shared])
        assert result.between(f"w{b}", f"w{a}").kappa == pytest.approx(expected)


def test_span_f1_counts_shared_sentences_only(crowd):
    result, _, documents = crowd
    for (a, b), figures in result.pairs.items():
        own, other = ({d.id: d.spans for d in documents if d.annotator == n} for n in (a, b))
        sides = [(x[i], y[i]) for i in own.keys() & other for x, y in ((own, other), (other, own))]
        spans = [(span, others) for mine, others in sides for span in mine]
        overlaps = [
            any(o.label == s.label and o.start < s.end and s.start < o.end for o in others)
            for s, others in spans
        ]
        assert figures.f1 == pytest.approx(np.mean([s in others for s, others in spans]))
        assert figures.overlap_f1 == pytest.approx(np.mean(overlaps))


def test_two_tag_files_on_the_command_line(cli, tmp_path):
    layers = random_tags(2)
    for name, rows in zip("ab", layers, strict=True):
        (tmp_path / f"{name}.conll").write_text(conll(rows))
    result = cli("agree", "a.conll", "b.conll", "--json").json
    flat = [[tag[2:] for row in rows for tag in row] for rows in layers]
    assert result["kappa"] == pytest.approx(cohen_kappa_score(*flat))
    people = ([label == "PER" for label in own] for own in flat)
    assert result["labels"]["PER"]["kappa"] == pytest.approx(cohen_kappa_score(*people))
    assert result["f1"] == pytest.approx(vermeil.evaluate("a.conll", "b.conll").f1)
    assert result["pairs"][0]["annotators"] == ["a.conll", "b.conll"]
    assert f"{result['alpha']:.3f}" in cli("agree", "a.conll", "b.conll").out


def test_each_disagreement_counts_once():
    a = layer("[Ada Byron|PER] left [Leeds|LOC] for [Rome|LOC] and [Oslo|LOC].", name="a")
    b = layer("[Ada|PER] Byron left [Leeds|ORG] for Rome and [Oslo|LOC].", name="b")
    figures = vermeil.agree([a, b]).overall
    assert (figures.boundary, figures.label, figures.missed) == (1, 1, 1)
    assert (figures.f1, figures.overlap_f1) == (2 / 7, 4 / 7)


def test_what_was_not_asked_is_no_disagreement():
    everything = layer("[Ada|PER] left [Leeds|LOC]. [Byron|PER] stayed.", name="all")
    asked = [Region(0, 15, ["PER"])]
    people = layer("[Ada|PER] left Leeds. Byron stayed.", name="people", asked=asked)
    places = layer(
        "Ada left [Leeds|LOC]. Byron stayed.", name="places", asked=[Region(labels="LOC")]
    )
    result = vermeil.agree([everything, people, places])
    assert (result.f1, result.kappa, result.alpha) == (1, 1, 1)
    assert result.between("people", "places") is None


def test_nested_spans_and_other_tokenisers():
    raw = layer("The [[Leeds|LOC] United|ORG]'s win.", name="raw")
    spaced = layer("The [[Leeds|LOC] United|ORG] 's win .", name="spaced")
    assert vermeil.agree([raw, spaced]).kappa == 1
    flat = vermeil.agree([raw, layer("The [Leeds United|ORG]'s win.", name="flat")])
    assert (flat.labels["ORG"].kappa, flat.labels["LOC"].kappa) == (1, 0)
    assert flat.overall.missed == 1


def test_trim_forgives_stopwords():
    layers = [layer("[The cell|NP] grew"), layer("The [cell|NP] grew")]
    assert (vermeil.agree(layers).f1, vermeil.agree(layers, trim=True).f1) == (0, 1)


def test_an_annotators_batches_are_one_annotator():
    batches = [
        layer(text, annotator=who) for text in ("[Ada|PER] left", "[Rome|LOC] fell") for who in "ab"
    ]
    result = vermeil.agree(batches)
    assert (list(result.annotators), result.overall.spans) == (["a", "b"], 4)


def test_undefined_figures_are_null_not_perfect():
    result = vermeil.agree([layer("Nothing here."), layer("Nothing here.")]).to_json()
    assert (result["f1"], result["kappa"], result["alpha"]) == (None, None, None)


def test_an_annotator_who_shares_nothing_is_named(caplog):
    result = vermeil.agree(
        [layer("[Ada|PER] left"), layer("[Ada|PER] left"), layer("Rain", name="far")]
    )
    assert result.f1 == 1
    assert "shared with anyone: far" in caplog.text


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([layer("[Ada|PER] left")], "only one annotator"),
        ([layer("[Ada|PER] left"), layer("[Rome|LOC] fell")], "No two of the 2 annotators"),
        ([layer("[Ada|PER] left"), Corpus.of(["Ada left"])], "No two of the 2 annotators"),
        ([Corpus.of([]), Corpus.of([])], "annotator"),
        ([Corpus.of([marked(t, id="d")]) for t in ("Ada left", "Ada went")], "another text"),
    ],
)
def test_nothing_to_compare_is_an_error(layers, message):
    with pytest.raises(InputError, match=message):
        vermeil.agree(layers)


def copies_of_three_answers(annotators):
    answers = [[Span(0, 3, "PER")], [Span(0, 8, "PER")], [Span(0, 3, "LOC"), Span(0, 8, "ORG")]]
    return Corpus.of(
        Document("Ada left Leeds.", answers[n % 3], "d", f"w{n}") for n in range(annotators)
    )


def test_a_span_is_matched_once_for_each_judge_however_many_marked_it():
    crowd = copies_of_three_answers(90)
    flat = crowd[np.arange(90) % 3 < 2]
    compared = Comparisons.of(AlignedLayers.from_corpora([flat]).normalise())
    assert len(compared.judge) == 2 * 60


def test_every_pair_of_a_crowd_scores_as_it_does_alone():
    crowd = copies_of_three_answers(30)
    result = vermeil.agree(crowd)
    assert len(result.pairs) == 30 * 29 // 2
    for first, second in [(0, 1), (1, 2), (2, 27), (5, 29), (3, 6)]:
        [alone] = vermeil.agree(crowd[[first, second]]).pairs.values()
        assert result.between(f"w{second}", f"w{first}").cells() == alone.cells()


def test_the_report_lists_a_bounded_number_of_pairs(tmp_path):
    sizes = []
    for annotators in (50, 150):
        vermeil.agree(copies_of_three_answers(annotators), report=tmp_path / "agree.html")
        sizes.append((tmp_path / "agree.html").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]
    assert "1,000 of 11,175 pairs" in (tmp_path / "agree.html").read_text()
