"""What was not asked never becomes "nothing there", and a label has one spelling."""

import json
import random

import pytest

import vermeil
from vermeil import Corpus, Document, Region, Span
from vermeil.corpus.asked import asked_mask
from vermeil.errors import InputError
from vermeil.members import member_from, run_member

PEOPLE = ["Ada", "Omar", "Mei", "Ivan", "Noor", "Tom"]
PLACES = ["Leeds", "Oslo", "Lima", "Pune", "Graz", "Cork"]


def documents(count, person="PER", place="LOC", first=0, **fields):
    """Sentences that each have a person and a place. None leaves that label unmarked."""
    draw = random.Random(first)
    for number in range(first, first + count):
        who, where = draw.choice(PEOPLE), draw.choice(PLACES)
        at = len(who) + len(" went to ")
        spans = [Span(0, len(who), person), Span(at, at + len(where), place)]
        text = f"{who} went to {where} on day {number}."
        yield Document(text, [span for span in spans if span.label], f"d{number}", **fields)


def speaks_for(corpus, label):
    """For each document, whether all of it was asked about the label."""
    return asked_mask(corpus, corpus.base[:-1], corpus.base[1:] - 1, [label])[:, 0].tolist()


@pytest.fixture(scope="module")
def people_model():
    return vermeil.train(documents(30, place=None))


@pytest.fixture(scope="module")
def full_model():
    return vermeil.train(documents(30))


@pytest.fixture
def rounds(tmp_path):
    vermeil.write(documents(60, place=None), tmp_path / "first.jsonl")
    vermeil.write(documents(20, first=60), tmp_path / "second.jsonl")
    return [tmp_path / "first.jsonl", tmp_path / "second.jsonl"]


def test_a_taggers_output_does_not_teach_that_other_labels_are_absent(people_model, tmp_path):
    vermeil.tag(people_model, documents(200, first=100), tmp_path / "silver.jsonl")
    line = json.loads((tmp_path / "silver.jsonl").read_text().splitlines()[-1])
    assert line["asked"] == [{"labels": ["PER"], "tagger": True}]
    model = vermeil.train(documents(12), silver=tmp_path / "silver.jsonl", same_labels=True)
    test = Corpus.of(documents(20, first=500))
    assert vermeil.evaluate(test, model.tag(test)).labels["LOC"].recall == 1


def test_a_label_that_the_model_lacks_is_missed(people_model, full_model):
    test = Corpus.of(documents(20, first=500))
    assert vermeil.evaluate(test, people_model.tag(test)).recall == 0.5
    both = vermeil.evaluate(test, full_model.tag(test), people_model.tag(test))
    assert [system.scores.recall for system in both.systems] == [1, 0.5]


@pytest.mark.parametrize("to", ["conll", "conllu", "brat", "pubtator", "bioc-xml", "bdocjs", "csv"])
def test_a_taggers_output_is_written_in_any_format(people_model, tmp_path, to):
    test = Corpus.of(documents(5))
    vermeil.tag(people_model, test, tmp_path / "found.jsonl")
    vermeil.tag(people_model, test, tmp_path / "now", to_format=to)
    vermeil.convert(tmp_path / "found.jsonl", tmp_path / "later", to_format=to)
    for name in ("now", "later"):
        written = vermeil.read(tmp_path / name, from_format=to)
        assert written.spans.label_counts() == {"PER": 5}
        assert all(speaks_for(written, "PER"))


def test_tag_renames_and_keeps_the_models_labels(full_model, cli, tmp_path):
    vermeil.save(full_model, "model")
    vermeil.write(documents(4), "raw.jsonl")
    cli("tag", "model", "raw.jsonl", "-o", "out/", "-j", 1)
    options = ["--map", "LOC=place", "--keep-label", "place"]
    assert not cli("tag", "model", "raw.jsonl", "-o", "out/", "-j", 1, *options).err
    found = vermeil.read(tmp_path / "out")
    assert found.spans.label_counts() == {"place": 4}
    assert set(found.asked) == {(Region(labels=["place"]),)}
    assert vermeil.tag(full_model, documents(4), drop_labels=["PER"]).labels == ["LOC"]
    refused = cli("tag", "model", "raw.jsonl", "-o", "x.jsonl", "--keep-label", "GENE", status=2)
    assert "LOC, PER" in refused.err


CITY = Document(
    "Oslo is in Norway.", [Span(0, 4, "city")], "d", asked=[Region(labels=["city", "PER"])]
)
TO_LOC = {"city": "LOC", "country": "LOC"}


def test_a_map_does_not_widen_what_was_asked():
    mapped = vermeil.read(CITY, map_labels=TO_LOC)
    assert mapped.asked == [(Region(labels=["PER"]), Region(0, 4, ["LOC"]))]
    found = Document(CITY.text, [Span(0, 4, "LOC"), Span(11, 17, "LOC")], "d")
    assert vermeil.evaluate(mapped, found).f1 == 1
    assert vermeil.merge([mapped, Corpus.of([found])], method="vote", threshold=1.0).corpus[
        0
    ].spans[0] == Span(0, 4, "LOC")


def test_regions_that_together_ask_every_part_speak_for_the_new_label():
    asked = [Region(0, 10, ["city"]), Region(5, 18, ["country"])]
    mapped = vermeil.read(Document(CITY.text, [], asked=asked), map_labels=TO_LOC)
    assert [region for region in mapped.asked[0] if region.labels] == [Region(5, 10, ["LOC"])]


def test_a_map_between_two_files_names_keeps_both_whole(tmp_path):
    for name in ("person", "PER"):
        own = documents(30, name, None, asked=[Region(labels=[name])])
        vermeil.write(own, tmp_path / f"{name}.jsonl")
    files = [tmp_path / "person.jsonl", tmp_path / "PER.jsonl"]
    vermeil.convert(files, tmp_path / "both.jsonl", map_labels={"person": "PER"})
    assert all(speaks_for(vermeil.read(tmp_path / "both.jsonl"), "PER"))
    assert all(speaks_for(vermeil.read(files, map_labels={"person": "PER"}), "PER"))


def test_a_members_map_does_not_widen_what_was_asked(tmp_path):
    vermeil.write([CITY], path := tmp_path / "layer.jsonl")
    text = Corpus.of([CITY])
    for member in (
        member_from(f"file[map=City=LOC,map=country=LOC]:{path}"),
        member_from(f"file:{path}", reading={"map_labels": TO_LOC}),
    ):
        layer = run_member(member, text, text[:0])
        assert layer[0].spans == (Span(0, 4, "LOC"),)
        assert (speaks_for(layer, "LOC"), speaks_for(layer, "PER")) == ([False], [True])


def test_a_label_added_in_a_second_round_is_learnt(rounds, caplog):
    test = Corpus.of(documents(20, first=500))
    assert vermeil.evaluate(test, vermeil.train(rounds).tag(test)).labels["LOC"].recall == 1
    assert "60 documents as not asked about LOC" in caplog.text and "first.jsonl" in caplog.text
    overruled = vermeil.train(rounds, same_labels=True)
    assert vermeil.evaluate(test, overruled.tag(test)).labels["LOC"].recall < 0.5


def test_combined_files_keep_what_each_was_asked(rounds, cli):
    cli("convert", *rounds, "-o", "all.jsonl")
    cli("split", *rounds, "-o", "parts")
    cli("merge", *rounds, "-o", "merged.jsonl", "--method", "vote")
    for name in ("all.jsonl", "parts", "merged.jsonl"):
        corpus = vermeil.read(name, same_labels=True)
        assert (sum(speaks_for(corpus, "LOC")), sum(speaks_for(corpus, "PER"))) == (20, 80)
    assert "--assume-outside" in cli("convert", *rounds, "-o", "all.conll", status=1).err
    cli("convert", *rounds, "-o", "all.conll", "--same-labels")


def test_an_annotator_is_not_judged_on_a_label_that_it_was_not_given():
    early, late = Corpus.of(documents(30, place=None), "a"), Corpus.of(documents(30), "b")
    assert vermeil.agree([early, late]).f1 == 1
    merged = vermeil.merge([early, early, late], method="vote").corpus
    assert merged.spans.label_counts() == {"LOC": 30, "PER": 30}
    assert vermeil.evaluate(late, early).recall == 0.5


@pytest.mark.parametrize("to", ["brat", "pubtator"])
def test_a_folder_with_a_file_for_each_document_is_one_round(tmp_path, to):
    for name, own in (("a", documents(20, place=None)), ("b", documents(20, first=20))):
        (folder := tmp_path / "rounds" / name).mkdir(parents=True)
        for document in own:
            vermeil.write([document], folder / f"{document.id}.{'ann' if to == 'brat' else to}")
    assert speaks_for(vermeil.read(tmp_path / "rounds"), "LOC") == [False] * 20 + [True] * 20


def test_an_absence_that_can_be_chance_changes_nothing():
    plain = list(documents(60, place=None))
    many = Document("Oslo " * 50, [Span(n, n + 4, "LOC") for n in range(0, 250, 5)])
    nothing = [Document(f"It rained on day {n}.", []) for n in range(100)]
    for first, second in [
        (plain, [*plain, many]),  # many spans, all in one document
        (plain[:2], [*documents(20), *plain]),  # a small file
        (nothing, list(documents(60))),  # negative examples
    ]:
        assert set(vermeil.read([Corpus.of(first), Corpus.of(second)]).asked) == {None}


def test_sentences_of_one_article_are_not_independent_evidence():
    first = Corpus.of(documents(600, place=None))
    plain, located = list(documents(540, place=None)), list(documents(60))
    clustered = [*plain[:270], *located, *plain[270:]]
    scattered = random.Random(0).sample(clustered, len(clustered))
    assert all(speaks_for(vermeil.read([first, Corpus.of(clustered)]), "LOC"))
    assert not speaks_for(vermeil.read([first, Corpus.of(scattered)]), "LOC")[0]


def test_a_map_tells_synonyms_from_a_part_that_was_added_later():
    first, second = (
        Corpus.of(documents(40, None, "city")),
        Corpus.of(documents(40, None, "country")),
    )
    assert all(speaks_for(vermeil.read([first, second], map_labels=TO_LOC), "LOC"))
    both = Corpus.of(documents(40, "country", "city"))
    mapped = vermeil.read([first, both], map_labels=TO_LOC)
    assert speaks_for(mapped, "LOC") == [False] * 40 + [True] * 40
    assert len(mapped.spans) == 120


def test_labels_asked_in_different_batches_are_compared(tmp_path):
    people = Document("Ada " * 600_000, [], asked=[Region(labels=["PER"])])
    with pytest.raises(InputError, match="not asked about LOC"):
        vermeil.write([people, *documents(1)], tmp_path / "out.pubtator")
    assert not (tmp_path / "out.pubtator").exists()


def test_labels_that_differ_in_case_are_one(cli):
    vermeil.write(documents(3), "a.jsonl")
    vermeil.write(documents(3, "Per", "loc "), "b.jsonl")
    done = cli("stats", "a.jsonl", "b.jsonl", "--json")
    assert done.json["labels"] == {"LOC": 6, "PER": 6} and "'Per' as 'PER'" in done.err
    assert cli("evaluate", "a.jsonl", "b.jsonl", "--json").json["f1"] == 1
    assert vermeil.train("a.jsonl", silver="b.jsonl").labels == ("LOC", "PER")
    assert vermeil.read(documents(1, "Per", "PER")).labels == ["PER"]
    assert vermeil.read("a.jsonl", keep_labels=["per"]).labels == ["PER"]
    both = ["a.jsonl", "b.jsonl"]
    assert vermeil.read(both, map_labels={"per": "person"}).labels == ["LOC", "person"]
    assert vermeil.read(both, map_labels=["PER=PER,Per=Per"]).labels == ["LOC", "PER", "Per"]


@pytest.mark.parametrize("group", [None, "names"])
def test_the_spacy_component_speaks_only_for_its_labels(people_model, tmp_path, group):
    spacy = pytest.importorskip("spacy")
    vermeil.save(people_model, tmp_path / "model")
    nlp = spacy.blank("xx")
    nlp.add_pipe("vermeil", config={"model": str(tmp_path / "model"), "span_group": group})
    [document] = vermeil.from_spacy(nlp("Ada went to Oslo on day 3."), group)
    assert (document.spans, document.asked) == ((Span(0, 3, "PER"),), (Region(labels=["PER"]),))


def test_a_taggers_output_crosses_the_bridges(people_model):
    for module in ("spacy", "pandas"):
        pytest.importorskip(module)
    found = people_model.tag(Corpus.of(documents(2)))
    assert vermeil.from_pandas(vermeil.to_pandas(found)).asked == found.asked
    assert all(
        doc.has_annotation("ENT_IOB", require_complete=True) for doc in vermeil.to_spacy(found)
    )


def test_a_scheme_that_the_format_cannot_use_is_reported(rounds, cli):
    assert "--scheme" in cli("convert", rounds[0], "-o", "out.jsonl", "--scheme", "bioes").err
    assert "--scheme" not in cli("convert", rounds[0], "-o", "out.conll", "--scheme", "bioes").err
