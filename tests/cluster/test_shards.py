"""One shard per input: what is kept from an earlier run, and what never is."""

import gzip
import os
import pickle
import shutil
import threading
from pathlib import Path

import pytest

import vermeil
from tests import sample
from tests.faults.processes import contents, finish, start, wait_for, write_texts
from vermeil.corpus import Corpus
from vermeil.execution import stream
from vermeil.taggers import storage
from vermeil.taggers.crf.tagger import CRF


@pytest.fixture(autouse=True)
def texts(cli):
    write_texts("texts", 3, 12)


@pytest.fixture
def model(cli):
    storage.save(sample.model(), "model")
    return "model"


def inodes():
    return {path.name: path.stat().st_ino for path in Path("out").glob("part*")}


def redone_by(run):
    # Links keep the earlier files, whose inode numbers could otherwise be given out again.
    shutil.rmtree("links", ignore_errors=True)
    shutil.copytree("out", "links", copy_function=os.link)
    before = inodes()
    run()
    return sorted(name for name, inode in inodes().items() if inode != before.get(name))


def write_pubmed():
    record = (
        "<PubmedArticle><MedlineCitation><PMID>{}</PMID><Article><ArticleTitle>{}</ArticleTitle>"
        "</Article></MedlineCitation></PubmedArticle>"
    )
    Path("pubmed").mkdir()
    for n, records in enumerate([[(1, "Old"), (2, "Two")], [(3, "Three")], [(1, "New")]]):
        xml = f"<PubmedArticleSet>{''.join(record.format(*r) for r in records)}</PubmedArticleSet>"
        Path(f"pubmed/part{n}.xml.gz").write_bytes(gzip.compress(xml.encode()))


def test_shards_hold_what_one_file_would(cli, model):
    whole = cli("tag", model, "texts", "-o", "all.jsonl", "--json").json
    sharded = cli("tag", model, "texts", "-o", "out/", "--to", "jsonl.gz", "--json").json
    assert sharded.pop("files") == [f"out/part{n}.jsonl.gz" for n in range(3)]
    assert sharded == {key: value for key, value in whole.items() if key != "files"}
    assert vermeil.read("out").texts == vermeil.read("texts").texts
    shards = (gzip.decompress(content) for _, content in sorted(contents("out").items()))
    assert b"".join(shards) == Path("all.jsonl").read_bytes()


def test_a_rerun_redoes_nothing_and_says_the_same(cli):
    vermeil.write(vermeil.read(sample.GOLD), "texts/part3.jsonl")
    options = ["--to", "conll", "--keep-label", "PER,PERSON", "--json"]
    runs = [cli("convert", "texts", "-o", "out/", *options)]
    Path("texts/part0.jsonl").touch()
    assert redone_by(lambda: runs.append(cli("convert", "texts", "-o", "out/", *options))) == []
    assert runs[1].out == runs[0].out and "Kept 4 finished shards of 4" in runs[1].err
    assert runs[1].json["losses"] and "PERSON" in runs[1].json["notes"][-1]


@pytest.mark.parametrize("changed", ["texts/part1.jsonl", "out/part1.jsonl"])
def test_a_change_that_keeps_size_and_time_is_seen(cli, changed):
    cli("convert", "texts", "-o", "out/")
    path, before = Path(changed), Path(changed).stat()
    path.write_bytes(path.read_bytes().replace(b" the ", b" THE ", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert redone_by(lambda: cli("convert", "texts", "-o", "out/")) == ["part1.jsonl"]


@pytest.mark.parametrize("damage", ["", "[]", '{"settings": 1}', None])
def test_a_damaged_receipt_or_a_lost_shard_is_made_again(cli, damage):
    cli("convert", "texts", "-o", "out/")
    if damage is None:
        Path("out/part1.jsonl").unlink()
    else:
        Path("out/.vermeil/receipts/part1.jsonl.done").write_text(damage)
    assert redone_by(lambda: cli("convert", "texts", "-o", "out/")) == ["part1.jsonl"]


@pytest.mark.slow
def test_another_model_command_option_or_version_redoes_everything(cli, model, monkeypatch):
    def redone(*arguments):
        return len(redone_by(lambda: cli(*arguments, "texts", "-o", "out/")))

    cli("tag", model, "texts", "-o", "out/")
    assert redone("tag", shutil.copytree(model, "copy"), "-j", 1) == 0
    other = storage.load(model)
    other.weights_ = other.weights_ * 0.5
    storage.save(other, model)
    assert [redone("tag", model), redone("convert"), redone("convert")] == [3, 3, 0]
    assert redone("convert", "--drop-label", "PER") == 3
    assert redone("convert") == 3
    for module in ("shards", "task"):
        monkeypatch.setattr(f"vermeil.execution.{module}.code_digest", lambda: "newer")
    assert redone("convert") == 3


def test_the_text_of_a_brat_pair_counts(cli):
    Path("brat").mkdir()
    Path("brat/part.ann").write_text("T1\tPER 0 3\tAda\n")
    for text in ("Ada left.", "Ada came."):
        Path("brat/part.txt").write_text(text)
        cli("convert", "brat", "-o", "out/")
        assert vermeil.read("out").texts == [text]


def test_a_new_pubmed_file_redoes_only_the_shards_that_it_revises(cli):
    write_pubmed()
    cli("convert", "pubmed/part0.xml.gz", "pubmed/part1.xml.gz", "-o", "out/")
    files = sorted(Path("pubmed").iterdir())
    assert redone_by(lambda: cli("convert", *files, "-o", "out/")) == ["part0.jsonl", "part2.jsonl"]
    assert vermeil.read("out").texts == ["Two", "Three", "New"]


def test_what_cannot_be_vouched_for_is_never_reused(model):
    class Own(CRF):
        pass

    own = Own.restore(sample.model().state())
    vermeil.tag(own, "texts", "out/")
    assert len(redone_by(lambda: vermeil.tag(own, "texts", "out/"))) == 3
    for text in ("Ada left.", "Ada came."):
        vermeil.convert(Corpus.of([text], "part"), "memory/")
        assert vermeil.read("memory").texts == [text]


def test_an_input_that_changes_while_it_is_read_is_not_vouched_for():
    path = Path("texts/part0.jsonl")
    original = path.read_bytes()

    def run(transform):
        stream(path, transform, "out/", {}, {}, title="", jobs=1, fingerprint=lambda: "same")

    run(lambda batch: path.write_bytes(original + b"\n") and batch)
    path.write_bytes(original)
    assert redone_by(lambda: run(lambda batch: batch)) == ["part0.jsonl"]


def test_shards_left_from_other_settings_are_pointed_out(cli, model):
    cli("convert", "texts", "-o", "out/")
    err = cli("tag", model, "texts/part0.jsonl", "-o", "out/").err
    assert "also holds 2 shards made with another model" in err and len(contents("out")) == 3


def test_a_bad_file_stops_the_run_and_costs_only_itself(cli):
    Path("texts/part2.jsonl").write_text('{"text": "Ada"}\n{"text": ')
    assert "part2.jsonl, line 2" in cli("convert", "texts", "-o", "out/", status=1).err
    assert sorted(contents("out")) == ["part0.jsonl", "part1.jsonl"]


def test_shards_may_lie_inside_the_input_folder_but_never_replace_an_input(cli):
    first, again = (cli("convert", "texts", "-o", "texts/out/", "--json") for _ in range(2))
    assert first.json == again.json
    assert (
        "would replace the input"
        in cli("convert", "texts/part0.jsonl", "-o", "texts/", status=1).err
    )


def test_shards_may_lie_beside_the_inputs_and_the_model(cli, model):
    cli("convert", "texts/part0.jsonl", "-o", "texts/", "--to", "conll")
    cli("tag", model, "texts/part0.jsonl", "-o", "./")
    assert {"texts/part0.conll", "part0.jsonl"} <= contents(".").keys()


def test_a_shard_that_is_redone_stays_private(cli):
    cli("convert", "texts", "-o", "out/")
    Path("out/part0.jsonl").chmod(0o600)
    cli("convert", "texts", "-o", "out/", "--assume-outside")
    assert Path("out/part0.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_preempt_gives_the_same_summary_from_finished_shards(cli):
    cli("preempt", "texts", "--gold", sample.GOLD, "--save", "sieve", "-o", "all.jsonl")

    def run(*options, output="out/"):
        return cli("preempt", "texts", "--model", "sieve", "-o", output, "--json", *options).json

    runs = [run(output="all.jsonl"), run()]
    assert redone_by(lambda: runs.append(run())) == []
    assert runs[2] == runs[1] and {**runs[1], "files": []} == {**runs[0], "files": []}
    for options in (["--recall", 0.5], ["--recall", 0.5, "--cut"], ["--empty-share", 0.5]):
        assert len(redone_by(lambda options=options: run(*options))) == 3


@pytest.mark.parametrize("output", [["all.jsonl"], ["-"], ["out/", "--to", "brat"]])
def test_a_scheduler_needs_shards(cli, output):
    err = cli("convert", "texts", "--scheduler", "none.json", "-o", *output, status=2).err
    assert "one shard per input" in err


@pytest.fixture
def always_processes(monkeypatch):
    monkeypatch.setattr("vermeil.execution.local.MIN_BYTES_FOR_PROCESSES", 0)


@pytest.mark.slow
def test_processes_give_the_same_as_one_core(cli, model, always_processes):
    write_pubmed()
    shutil.make_archive("more", "zip", "texts")
    for name in Path("pubmed").iterdir():
        name.rename(name.with_name("revised" + name.name))
    runs = {
        jobs: cli("tag", model, "pubmed", "more.zip", "-o", f"{jobs}/", "-j", jobs, "--json").json
        for jobs in (1, 2)
    }
    assert {**runs[1], "files": []} == {**runs[2], "files": []} and runs[1]["notes"]
    assert contents("1") == contents("2") and len(contents("1")) == 6


@pytest.mark.slow
def test_work_goes_to_other_processes_if_it_can_be_sent(always_processes):
    def processes(transform):
        return set(stream("texts", transform, "out/", {}, {}, title="", jobs=2).sums)

    def noting(batch):
        print("chatter")
        return batch, {str(os.getpid()): 1}

    def waiting_for_another(batch):  # or else the first worker to start could take every file
        Path(f"{os.getpid()}.started").touch()
        wait_for(lambda: len(list(Path().glob("*.started"))) > 1)
        return noting(batch)

    used, unsendable = processes(waiting_for_another), threading.Lock()
    assert len(used) == 2 and str(os.getpid()) not in used
    assert processes(lambda batch: unsendable and noting(batch)) == {str(os.getpid())}


@pytest.mark.slow
def test_tagging_into_one_file_loads_nothing_that_shards_need(model):
    first = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    loaded = finish(start("tag", model, "texts", "-o", "all.jsonl", first=first))[0].split()
    assert "vermeil.execution.job" in loaded
    assert not {"vermeil.execution.shards", "cloudpickle", "distributed", "loky"} & set(loaded)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hmm", "maxent", "svm", "transformation", "barrier"])
def test_every_tagger_can_be_sent_and_resumed(name):
    gold = vermeil.read(sample.GOLD, map_labels={"PER": "NP"}, keep_labels=["NP"])[:6]
    tagger = vermeil.train(gold, tagger=name)
    vermeil.tag(tagger, "texts", "out/", jobs=1)
    sent = pickle.loads(pickle.dumps(tagger))
    assert redone_by(lambda: vermeil.tag(sent, "texts", "out/", jobs=1)) == []
    vermeil.tag(sent, "texts", "again/", jobs=1)
    assert contents("again") == contents("out")


@pytest.mark.parametrize("inputs", ["texts", "texts/moved.jsonl"])
def test_a_renamed_input_counts_once(cli, inputs):
    cli("convert", "texts", "-o", "out/")
    Path("texts/part1.jsonl").rename("texts/moved.jsonl")
    assert "Removed out/part1.jsonl" in cli("convert", inputs, "-o", "out/").err
    assert sorted(vermeil.read("out").ids) == sorted(vermeil.read("texts").ids)
    assert not Path("out/.vermeil-backups").exists()


def test_a_renamed_and_edited_input_counts_once_and_its_edited_shard_is_kept(cli):
    cli("convert", "texts", "-o", "out/")
    moved = Path("texts/part1.jsonl").rename("texts/moved.jsonl")
    moved.write_text(moved.read_text() + '{"id": "new", "text": "Ada left."}\n')
    Path("out/part1.jsonl").write_text("mine")
    cli("convert", "texts", "-o", "out/")
    assert sorted(vermeil.read("out").ids) == sorted(vermeil.read("texts").ids)
    assert [p.read_text() for p in Path("out").glob(".vermeil-backups/*/*")] == ["mine"]


def test_an_input_has_one_shard_whatever_the_format(cli):
    for name in ("jsonl", "jsonl.gz", "csv"):
        cli("convert", "texts", "-o", "out/", "--to", name)
        assert len(vermeil.read("out")) == 36


def test_the_tasks_of_a_job_array_fill_one_folder_even_if_inputs_are_deleted(cli):
    shutil.copy("texts/part0.jsonl", "texts/twin.jsonl")
    for name in ("part0", "twin", "part1", "part2"):
        cli("convert", f"texts/{name}.jsonl", "-o", "out/")
        if name == "part1":
            Path("texts/part1.jsonl").unlink()
    assert len(vermeil.read("out")) == 48


@pytest.mark.parametrize("remedy", ["mended", "deleted", "renamed", "its own task"])
def test_a_half_finished_folder_is_not_read_until_it_is_whole(cli, remedy):
    bad = Path("texts/part1.jsonl")
    good = bad.read_text()
    bad.write_text(good + '{"text": ')
    cli("convert", "texts", "-o", "all/out/", status=1)
    cli("convert", "texts/part2.jsonl", "-o", "all/out/")
    for folder in ("all/out", "all"):
        err = cli("stats", folder, status=1).err
        assert "not finished 1 shard (first: that of texts/part1.jsonl)" in err
    assert "not finished" in cli("stats", *Path("all/out").glob("*.jsonl")).err
    bad.unlink()
    if remedy != "deleted":
        (bad.with_name("moved.jsonl") if remedy == "renamed" else bad).write_text(good)
    cli("convert", bad if remedy == "its own task" else "texts", "-o", "all/out/")
    assert len(vermeil.read("all")) == len(vermeil.read("texts"))
