"""Chunks from treebanks against the reference files, and how fast files are read."""

import gzip
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import vermeil
from benchmarks.common import measure, parser
from vermeil.results import Table
from vermeil.scoring import Scores, score

_TREEBANKS = {
    "genia": ("genia/GENIA_treebank_v1.tar.gz", "genia"),
    "craft": ("craft/craft-5.0.2-treebank.tar.gz", "penn"),
}
_READ = "import sys, vermeil; sum(map(len, vermeil.read_batches(sys.argv[1])))"
_PEER = (
    "import sys; sys.path.insert(0, sys.argv[2]); import pubmed_parser;"
    "sum(1 for _ in pubmed_parser.parse_medline_xml(sys.argv[1]))"
)


def chunk_agreement(name: str, data: Path) -> Scores:
    archive, format = _TREEBANKS[name]
    derived = vermeil.read(data / archive, from_format=format)
    by_pmid = sorted(range(len(derived)), key=lambda d: int(Path(derived.ids[d]).name))
    reference = vermeil.read(data / name / "chunks.conll.gz")
    return score(reference, replace(derived[by_pmid], ids=[None] * len(derived)), strict=True)


def chunks(data: Path) -> None:
    scores = {name: chunk_agreement(name, data) for name in _TREEBANKS}
    rows = [(name, s.gold, s.predicted, f"{100 * s.f1:.2f}") for name, s in scores.items()]
    print(Table(["treebank", "reference", "derived", "F1"], rows))


def _token_files(data: Path, folder: Path) -> list[tuple[str, Path, int]]:
    """Each is about ten million tokens."""
    conll = gzip.decompress((data / "conll2003/eng.train.gz").read_bytes())
    corpus = vermeil.read(data / "conll2003/eng.train.gz")
    bare = vermeil.Corpus.of_texts(corpus.texts).with_spans(corpus.spans)
    files = []
    for title, name, own in (
        ("CoNLL, four columns", "a.conll", None),
        ("JSON Lines, text and spans", "b.jsonl", bare),
        ("JSON Lines, with tokens and POS", "c.jsonl", corpus),
    ):
        if own is not None:
            vermeil.write(own, folder / name)
        (folder / name).write_bytes((conll if own is None else (folder / name).read_bytes()) * 50)
        files.append((title, folder / name, 50 * len(corpus.tokens)))
    return files


def pubmed_file(data: Path, path: Path, copies: int, first_pmid: int = 1) -> int:
    """Real records in the current layout, repeated under new PMIDs."""
    xml = gzip.decompress((data / "pubmed/medline16n0902.xml.gz").read_bytes())
    records = re.findall(rb"<MedlineCitation .*?</MedlineCitation>", xml, re.DOTALL)
    with gzip.open(path, "wb", 1) as file:
        file.write(b"<PubmedArticleSet>\n")
        for number, record in enumerate(records * copies, first_pmid):
            renamed = re.sub(rb">\d+</PMID>", b">%d</PMID>" % number, record, count=1)
            file.write(b"<PubmedArticle>%s</PubmedArticle>\n" % renamed)
        file.write(b"</PubmedArticleSet>\n")
    return len(records) * copies


def speed(data: Path) -> None:
    """Whole processes on one core, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        for title, path, tokens in _token_files(data, folder):
            cost = measure(sys.executable, "-c", _READ, path)
            rates = (
                f"{tokens / 1e6 / seconds:.1f}" for seconds in (cost.seconds, cost.cpu_seconds)
            )
            rows.append((title, *rates, round(cost.megabytes)))
        print(Table(["reading", "million tokens/s", "per CPU second", "MB"], rows), "\n")
        rows, library = [], folder / "peer"
        # In the project's environment, its top-level `tests` package would hide Vermeil's.
        install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--compile-bytecode"]
        subprocess.run([*install, "--target", library, "pubmed-parser==0.5.1"], check=True)
        for copies in (5, 50):  # the larger is the size of one of NLM's baseline files
            path = folder / f"pubmed{copies}.xml.gz"
            records = pubmed_file(data, path, copies)
            own, peer = (
                measure(sys.executable, "-c", code, path, library) for code in (_READ, _PEER)
            )
            ratios = (peer.seconds / own.seconds, peer.cpu_seconds / own.cpu_seconds)
            rates = (round(records / cost.seconds) for cost in (own, peer))
            memory = (round(cost.megabytes) for cost in (own, peer))
            rows.append((records, *rates, *(f"{ratio:.1f}" for ratio in ratios), *memory))
        header = [
            "PubMed records",
            "per second",
            "pubmed_parser",
            "ratio",
            "in CPU time",
            "MB",
            "its MB",
        ]
        print(Table(header, rows))


if __name__ == "__main__":
    parts = {"chunks": chunks, "speed": speed}
    arguments = parser(__doc__, list(parts)).parse_args()
    for part in arguments.only:
        parts[part](arguments.data)
