"""No command destroys a person's work, and a rerun needs no flag and leaves no heap of backups."""

import errno
import os
import re
import shutil
from pathlib import Path

import pytest

import vermeil
from tests import sample
from tests.faults.processes import contents, leftovers, write_texts
from tests.tasks.batches import annotation, label_studio_export
from vermeil.execution import stream
from vermeil.files import backups, output

MINE = b'{"text": "Annotated by me.", "spans": []}\n'
STUDY = "study entity-bearing gold.jsonl --tagger hmm --remove 0 --repeats 2 -j 1"
SILVER = "silver raw.jsonl --gold gold.jsonl --member model:model --no-estimate -j 1"
PREEMPT = "preempt raw.jsonl --gold gold.jsonl -j 1"
slow = pytest.mark.slow

# Each command line, and one of the files that it writes.
WRITERS = [
    ("convert gold.jsonl -o out/a.jsonl", "out/a.jsonl"),
    ("convert gold.jsonl -o out/a.conll.gz", "out/a.conll.gz"),
    ("convert gold.jsonl -o out/", "out/gold.jsonl"),
    ("tag model raw.jsonl -o out/a.jsonl", "out/a.jsonl"),
    ("tag model raw.jsonl -o out/", "out/raw.jsonl"),
    ("tag model gold.jsonl -o out/ --to brat", "out/gold-001.ann"),
    ("split gold.jsonl -o out --dev 2", "out/dev.jsonl"),
    ("select raw.jsonl --budget 100 -o out/a.jsonl", "out/a.jsonl"),
    ("merge gold.jsonl copy.jsonl --method vote -o out/a.jsonl", "out/a.jsonl"),
    ("merge gold.jsonl copy.jsonl --method vote -o m.jsonl --disputes out/a.jsonl", "out/a.jsonl"),
    ("train gold.jsonl --tagger hmm -o out", "out/model.json"),
    ("tasks export raw.jsonl --to doccano --label PER --all-labels -o out", "out/documents.jsonl"),
    ("tasks import results.json --batch batch -o out/a.jsonl", "out/a.jsonl"),
    ("tasks import results.json --batch batch -o out/", "out/ann.jsonl"),
    ("view gold.jsonl -o out/a.html", "out/a.html"),
    ("evaluate gold.jsonl copy.jsonl --report out/a.html", "out/a.html"),
    ("agree gold.jsonl copy.jsonl --report out/a.html", "out/a.html"),
    pytest.param("audit gold.jsonl -o out/a.csv", "out/a.csv", marks=slow),
    pytest.param(f"{PREEMPT} -o out/a.jsonl", "out/a.jsonl", marks=slow),
    pytest.param(f"{PREEMPT} -o a.jsonl --rejected out/a.jsonl", "out/a.jsonl", marks=slow),
    pytest.param(f"{PREEMPT} -o a.jsonl --save out", "out/model.json", marks=slow),
    pytest.param(f"{SILVER} -o out", "out/silver.jsonl", marks=slow),
    pytest.param(f"{SILVER} -o out --shards", "out/silver/raw.jsonl", marks=slow),
    pytest.param(f"{STUDY} -o out", "out/results.json", marks=slow),
]


@pytest.fixture(scope="module")
def materials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("materials")
    for name in ("gold", "copy"):
        shutil.copy(sample.GOLD, folder / f"{name}.jsonl")
    vermeil.write(vermeil.read(sample.RAW)[:8], folder / "raw.jsonl")
    vermeil.save(sample.model(), folder / "model")
    vermeil.tasks.export(folder / "raw.jsonl", folder / "batch", to="label-studio", labels=["PER"])
    label_studio_export(
        folder / "results.json", folder / "batch", lambda text: [annotation("ann", text)]
    )
    return folder


@pytest.fixture
def run(cli, materials):
    shutil.copytree(materials, ".", dirs_exist_ok=True)
    return lambda line, **options: cli(*line.split(), **options)


def kept():
    """The content of every backed-up file."""
    files = Path().glob("**/.vermeil-backups/**/*")
    return sorted(path.read_bytes() for path in files if path.is_file())


def named_backup(message):
    [backup] = re.findall(r"A backup of it is in (.*)", message)
    return Path(backup)


def save(path, content=MINE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


@pytest.mark.parametrize(("line", "file"), WRITERS)
def test_every_writer_keeps_an_edit_and_reruns_without_more_backups(run, line, file):
    run(line)
    written, before = contents("out"), Path(file).stat()
    assert "backup" not in run(line).err and not kept()

    original = Path(file).read_bytes()
    edited = original.swapcase() if original else MINE
    Path(file).write_bytes(edited)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    backup = named_backup(run(line).err)
    assert (backup / Path(file).name if backup.is_dir() else backup).read_bytes() == edited
    assert contents("out") == written

    after_one = kept()
    assert "backup" not in run(line).err and kept() == after_one and not leftovers()


@pytest.mark.parametrize(("line", "file"), WRITERS)
def test_every_writer_keeps_a_file_that_has_no_record(run, line, file):
    run(line)
    for records in list(Path().rglob(".vermeil")):
        shutil.rmtree(records)
    save(file)
    assert named_backup(run(line).err).exists() and MINE in kept()


def test_python_calls_keep_backups_too(run, caplog):
    gold = vermeil.read("gold.jsonl")
    save("mine.jsonl")
    for number in (1, 2, 3):
        vermeil.write(gold[:number], "mine.jsonl")
    assert kept() == [MINE] and named_backup(caplog.text).read_bytes() == MINE


@pytest.mark.parametrize("target", ["out.jsonl", "out/", "out/ --to brat"])
def test_new_input_options_and_a_moved_project_need_no_backup(run, target, tmp_path, monkeypatch):
    shutil.copytree(tmp_path, tmp_path / "one")
    monkeypatch.chdir("one")
    run(f"convert gold.jsonl -o {target}")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    monkeypatch.chdir(tmp_path / "two")
    shutil.rmtree(tmp_path / "one")
    vermeil.write(vermeil.read(sample.GOLD)[:3], "smaller.jsonl")
    Path("smaller.jsonl").replace("gold.jsonl")
    run(f"convert gold.jsonl -o {target} --drop-label PER")
    assert len(vermeil.read(target.split()[0])) == 3 and not kept()


@pytest.mark.parametrize("first", ["tasks import results.json --batch batch", "convert gold.jsonl"])
def test_another_commands_output_is_kept_once_however_often_they_alternate(run, first):
    run(f"{first} -o a.jsonl")
    answers = Path("a.jsonl").read_bytes()
    assert named_backup(run("tag model raw.jsonl -o a.jsonl").err).read_bytes() == answers
    for _ in range(2):
        run(f"{first} -o a.jsonl")
        run("tag model raw.jsonl -o a.jsonl")
    assert len(kept()) == 2


def test_an_output_whose_source_is_gone_is_kept(run):
    run("convert gold.jsonl -o a.jsonl")
    only_copy = Path("a.jsonl").read_bytes()
    Path("gold.jsonl").unlink()
    assert "gold.jsonl, which is gone" in run("convert raw.jsonl -o a.jsonl").err
    assert kept() == [only_copy]


def test_a_backup_is_never_overwritten_or_read(run):
    def replace(content):
        save("data/a.jsonl", content)
        return named_backup(run("convert raw.jsonl -o data/a.jsonl").err)

    replace(MINE).write_bytes(MINE * 3)
    replace(MINE * 2), replace(MINE)
    assert kept() == [MINE, MINE * 2, MINE * 3]
    assert len(vermeil.read("data")) == len(vermeil.read(Path("data").glob("*"))) == 8


def test_links_lead_to_the_output_and_never_into_a_backup(run):
    save("real/a.jsonl")
    Path("link.jsonl").symlink_to("real/a.jsonl")
    os.link("real/a.jsonl", "other-name")
    run("convert raw.jsonl -o link.jsonl")
    Path("other-name").write_text("changed")
    assert Path("link.jsonl").is_symlink() and len(vermeil.read("real")) == 8 and kept() == [MINE]


def test_split_leaves_other_files_and_drops_only_its_own_old_part(run):
    save("data/dev.jsonl")
    assert "not a part of this split" in run("split gold.jsonl -o data").err
    assert Path("data/dev.jsonl").read_bytes() == MINE and not kept()
    run("split gold.jsonl -o data --dev 2")
    save("data/predicted.jsonl")
    run("convert raw.jsonl -o data/predicted.jsonl")
    run("split gold.jsonl -o data --seed 1")
    assert contents("data").keys() == {"train.jsonl", "test.jsonl", "predicted.jsonl"}
    assert kept().count(MINE) == 2


def test_brats_own_files_survive_a_rerun(run):
    run("tag model raw.jsonl -o out/ --to brat")
    save("out/annotation.conf")
    run("tag model raw.jsonl -o out/ --to brat")
    assert Path("out/annotation.conf").read_bytes() == MINE and not kept()


@pytest.mark.parametrize(
    ("target", "file", "to_format"),
    [("a.jsonl", "a.jsonl", None), ("o/", "o/gold.jsonl", None), ("o/", "o/gold-001.ann", "brat")],
)
def test_an_edit_during_the_run_is_kept(run, target, file, to_format):
    for transform in (lambda batch: batch, lambda batch: save(file) or batch):
        stream("gold.jsonl", transform, target, {}, {"to_format": to_format}, title="", jobs=1)
    assert MINE in kept()


@pytest.mark.parametrize("can_swap", [True, False])
@pytest.mark.parametrize("has_room", [True, False])
def test_an_edit_after_the_folder_was_checked_is_kept(run, monkeypatch, can_swap, has_room):
    line = "convert gold.jsonl -o out/ --to brat"
    run(line)
    record = output._record_output
    monkeypatch.setattr(output, "_record_output", lambda *a: save("out/gold-001.ann") or record(*a))
    if not can_swap:
        monkeypatch.setattr(output, "_try_exchange", lambda one, other: False)
    if not has_room:
        monkeypatch.setattr(backups, "duplicate", no_room)
    run(line, status=int(not has_room))
    assert MINE in (kept() if has_room else contents("out").values())


def no_room(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_nothing_is_replaced_if_its_backup_cannot_be_made(run, monkeypatch):
    save("a.jsonl")
    monkeypatch.setattr(backups, "duplicate", no_room)
    assert "a.jsonl: No space" in run("convert gold.jsonl -o a.jsonl", status=1).err
    assert Path("a.jsonl").read_bytes() == MINE and not leftovers()


@pytest.mark.parametrize("damage", [b"", b"[]", b"{}", b'[{"name": 1}]', b"\xff"])
def test_a_damaged_record_costs_only_a_backup(run, damage):
    run("convert gold.jsonl -o out/a.jsonl")
    next(Path("out/.vermeil/outputs").iterdir()).write_bytes(damage)
    assert named_backup(run("convert raw.jsonl -o out/a.jsonl").err).exists()


@pytest.mark.parametrize("command", ["convert", "tag model"])
@pytest.mark.parametrize("target", ["all.jsonl", "shards/", "brat/ --to brat"])
@pytest.mark.parametrize("is_glob", [False, True])
def test_a_rerun_does_not_read_its_own_output(run, command, target, is_glob):
    write_texts("texts", 2, 3)
    for _ in range(3):
        inputs = " ".join(map(str, Path("texts").glob("[!.]*"))) if is_glob else "texts"
        assert run(f"{command} {inputs} -o texts/{target} --json").json["documents"] == 6
    assert not kept()


def test_an_output_is_an_ordinary_input_without_its_sources_or_once_annotated(run):
    run("convert raw.jsonl -o data/a.jsonl")
    assert run("convert data -o b.jsonl --json").json["documents"] == 8
    save("data/a.jsonl")
    assert run("convert raw.jsonl data/a.jsonl -o b.jsonl --json").json["documents"] == 9


@pytest.mark.parametrize("how", ["written", "edited", "copied", "conll"])
@pytest.mark.parametrize("is_glob", [False, True])
def test_an_earlier_merge_does_not_vote(run, how, is_glob):
    for name in ("ann", "bob"):
        save(f"people/{name}.jsonl", sample.GOLD.read_bytes())
    merged = Path("people/merged.conll" if how == "conll" else "people/merged.jsonl")
    run(f"merge people --method vote -o {'m.jsonl' if how == 'copied' else merged}")
    if how == "copied":
        shutil.copy("m.jsonl", merged)
    if how == "edited":
        merged.write_bytes(merged.read_bytes().replace(b'"PER"', b'"LOC"', 1))
    inputs = sorted(Path("people").glob("[!.]*")) if is_glob else "people"
    for target in ("again.jsonl", merged):
        result = vermeil.merge(inputs, target, method="vote")
        assert [Path(name).stem for name in result.judgments.annotators] == ["ann", "bob"]
    assert len(kept()) == (how == "edited")


def test_a_merge_of_other_annotators_does_vote(run):
    save("expert.jsonl", sample.GOLD.read_bytes())
    run("merge gold.jsonl copy.jsonl --method vote -o crowd.jsonl")
    inputs = ["crowd.jsonl", "expert.jsonl", "gold.jsonl"]
    assert len(vermeil.merge(inputs, method="vote").judgments.annotators) == 3


def test_an_earlier_output_in_the_folder_of_the_gold_is_not_gold_until_it_is_annotated(run):
    save("gold/a.jsonl", sample.GOLD.read_bytes())
    line = "select raw.jsonl --gold gold --random --budget 100 -o gold/{}.jsonl"
    run(line.format("next"))
    assert "Passed over 1 earlier output" in run(line.format("next")).err
    save("gold/next.jsonl")
    assert "Passed over" not in run(line.format("third")).err
    assert "would replace the input" in run(line.format("next"), status=1).err


@slow
@pytest.mark.parametrize("options", ["", "--shards"])
def test_silver_can_be_rerun_inside_its_raw_text(run, options):
    save("texts/raw.jsonl", Path("raw.jsonl").read_bytes())
    line = f"{SILVER.replace('raw.jsonl', 'texts')} -o texts/out {options}"
    run(line)
    first = contents("texts")
    run(line)
    del first["out/report.html"]
    assert first.items() <= contents("texts").items() and not kept()
