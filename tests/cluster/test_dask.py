"""Against a real Dask scheduler and two worker processes, all on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import vermeil
from tests import sample
from tests.faults.processes import contents, finish, leftovers, start, wait_for, write_texts
from vermeil.errors import VermeilError
from vermeil.execution import stream
from vermeil.taggers import storage

pytestmark = pytest.mark.slow
dask, distributed = map(pytest.importorskip, ["dask", "distributed"])

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def running_cluster(folder, workers):
    """Its processes have a working folder of their own, as on another machine."""
    file, processes = folder / "scheduler.json", []

    def launch(role, *options):
        command = [
            sys.executable,
            "-m",
            "dask",
            role,
            *LOOPBACK,
            "--scheduler-file",
            file,
            *options,
        ]
        with (folder / f"{len(processes)}.log").open("w") as log:
            processes.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        return processes[-1]

    try:
        scheduler = launch("scheduler", "--port", "0")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", folder]
        pool = [launch("worker", *options) for _ in range(workers)]
        with distributed.Client(address, set_as_default=False) as client:
            wait_for(lambda: len(client.nthreads()) == workers, *processes)
        yield SimpleNamespace(address=address, file=file, scheduler=scheduler, workers=pool)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster"), 2) as running:
        yield running


@pytest.fixture(autouse=True)
def texts(cli):
    write_texts("texts", 6, 20)


@pytest.mark.parametrize(
    "command",
    [
        ["tag", "model", "--to", "jsonl.gz"],
        ["convert", "--to", "conll"],
        ["preempt", "--gold", sample.GOLD, "--per-label"],
    ],
    ids=lambda command: command[0],
)
def test_a_cluster_gives_the_same_bytes_and_summary(cli, cluster, command):
    storage.save(sample.model(), "model")
    record = "<MedlineCitation><PMID>1</PMID><Article><ArticleTitle>Ada left Leeds.</ArticleTitle>"
    for name in ("first", "revised"):
        xml = f"<MedlineCitationSet>{record}</Article></MedlineCitation></MedlineCitationSet>"
        Path(f"texts/{name}.xml").write_text(xml)
    command = [*command, "texts", "--json", "-o"]
    here = cli(*command, "here/", "-j", 1)
    there = cli(*command, "there/", "--scheduler", cluster.address)
    assert there.out == here.out.replace("here/", "there/")
    assert contents("there") == contents("here") and len(contents("here")) == 8
    assert "Kept 8 finished" in cli(*command, "here/", "--scheduler", cluster.file).err
    assert "Kept 8 finished" in cli(*command, "there/").err


def test_the_model_reaches_each_worker_once(cluster, tmp_path):
    class Model:
        def __init__(self):
            self.arrivals = tmp_path / "arrivals"

        def __setstate__(self, state):
            vars(self).update(state)
            with self.arrivals.open("a") as file:
                print(os.getpid(), file=file)

        def __call__(self, batch):
            time.sleep(0.1)
            return batch, {str(os.getpid()): 1}

    write_texts("texts", 20, 1)
    written = stream("texts", Model(), "out/", {}, {}, title="", scheduler=cluster.address)
    workers = sorted(str(worker.pid) for worker in cluster.workers)
    assert sorted(written.sums) == sorted(Path("arrivals").read_text().split()) == workers


def test_a_bad_file_is_reported_as_it_would_be_here(cli, cluster):
    Path("texts/part2.jsonl").write_text('{"text": "Ada"}\n{"text": ')
    there = cli("convert", "texts", "-o", "out/", "--scheduler", cluster.address, status=1)
    assert there.err == cli("convert", "texts", "-o", "out/", status=1).err


def test_workers_with_other_code_are_refused(cluster, monkeypatch):
    monkeypatch.setattr("vermeil.execution.shards.code_digest", lambda: "newer")
    with pytest.raises(VermeilError, match="another version of Vermeil"):
        vermeil.convert("texts", "out/", scheduler=cluster.address)


def test_mistakes_in_reaching_a_scheduler_are_explained(cli):
    def error(scheduler, texts="texts"):
        return cli("convert", texts, "-o", "out/", "--scheduler", scheduler, status=1).err

    assert "no such file" in error("none.json")
    assert "cannot read an archive" in error("none.json", shutil.make_archive("a", "zip", "texts"))
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        assert "no Dask scheduler answers" in error(f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_scheduler_that_dies_is_reported(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("doomed"), 0) as doomed:
        environment = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
        run = start(
            "convert", "texts", "-o", "out/", "--scheduler", doomed.address, env=environment
        )
        assert "waiting for a worker" in run.stderr.readline()
        doomed.scheduler.kill()
        assert "the scheduler stopped" in finish(run, 1)[1]


def test_a_worker_killed_in_the_middle_of_a_shard_costs_nothing(tmp_path, tmp_path_factory):
    tagger, mark = sample.model(), tmp_path / "killed"

    def tag_or_die(batch):
        if batch.ids[0] == "3-0" and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return tagger.tag(batch)

    with running_cluster(tmp_path_factory.mktemp("mortal"), 2) as cluster:
        there = stream("texts", tag_or_die, "there/", {}, {}, title="", scheduler=cluster.address)
        assert {worker.poll() for worker in cluster.workers} == {None, -signal.SIGKILL}
    here = vermeil.tag(tagger, "texts", "here/", jobs=1)
    assert (there.documents, there.spans) == (here.documents, here.spans)
    assert contents("there") == contents("here") and not leftovers()
