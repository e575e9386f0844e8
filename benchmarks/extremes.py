"""Awkward cases: many labels, ever new words, one enormous line, and the first run of all."""

import shutil
import sysconfig
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from benchmarks.common import VERMEIL, Cost, measure, parser
from benchmarks.texts import write_raw
from vermeil import Corpus
from vermeil.results import Table, percent
from vermeil.scoring import score

_TOKENS = 2_000_000
_FEW, _MANY = 20, 200


def _with_labels(corpus: Corpus, count: int, by_phrase: bool) -> Corpus:
    """Give each span one of `count` labels, at random or the same wherever its phrase occurs."""
    spans = corpus.spans
    label = np.random.default_rng(0).integers(count, size=len(spans))
    if by_phrase:
        places = zip(spans.doc, spans.start, spans.end, strict=True)
        label = np.array([zlib.crc32(corpus.texts[d][a:b].encode()) % count for d, a, b in places])
    return replace(
        corpus, spans=replace(spans, label=label, labels=tuple(f"L{i}" for i in range(count)))
    )


def _tag(work: Path, model: str) -> Cost:
    return measure(*VERMEIL, "tag", work / model, work / "raw.jsonl", "-o", work / "out.jsonl")


def labels(data: Path, work: Path) -> None:
    """Train on CoNLL-2003 with its spans relabelled, and tag new text."""
    splits, gold, model = corpora.load("conll2003", data), work / "gold.conll", work / "model"
    tokens, rows = write_raw(data, _TOKENS, work / "raw.jsonl"), []
    for kind, by_phrase in (("by phrase", True), ("at random", False)):
        seconds = {}
        for count in (_FEW, _MANY):
            vermeil.write(_with_labels(splits.train, count, by_phrase), gold)
            cost = measure(*VERMEIL, "train", gold, "-o", model, repeats=2)
            dev, seconds[count] = _with_labels(splits.dev, count, by_phrase), cost.seconds
            f1, tagging = score(dev, vermeil.load(model).tag(dev)).f1, _tag(work, "model")
            size = sum(file.stat().st_size for file in model.iterdir()) >> 20
            training = [f"{cost.seconds:.1f}", f"{cost.seconds / seconds[_FEW]:.1f}"]
            use = [round(tokens / tagging.seconds), round(tagging.megabytes), percent(f1)]
            rows.append([f"{count} {kind}", *training, round(cost.megabytes), size, *use])
    header = ["Labels", "train, s", f"÷ {_FEW} labels", "MB", "model, MB", "tag, tokens/s", "MB"]
    print(Table([*header, "dev F1"], rows), flush=True)


def words(data: Path, work: Path) -> None:
    """Tag ordinary text, words that all differ, and one line with no full stop."""
    train = corpora.load("conll2003", data).train
    vermeil.train(train, work / "four")

    def report(title: str, tokens: int) -> None:
        cost = _tag(work, "four")
        rate = f"{tokens / cost.seconds:,.0f} tokens/s"
        print(f"tag, {title}: {cost.seconds:.1f} s, {rate}, {cost.megabytes:.0f} MB", flush=True)

    report("ordinary text", write_raw(data, _TOKENS, work / "raw.jsonl"))
    for count in (_TOKENS // 4, 10 * _TOKENS // 4):
        letters = np.random.default_rng(0).integers(97, 123, (count, 8), np.uint8)
        new = letters.view("S8").ravel().astype(str).tolist()
        texts = [" ".join(new[i : i + 20]) for i in range(0, count, 20)]
        vermeil.write(Corpus.of_texts(texts), work / "raw.jsonl")
        report(f"{count:,} words that all differ", count)
    plain = [word for word in " ".join(train.texts).split() if word.isalpha()]
    line = " ".join(plain * 6)[:5_000_000]
    vermeil.write(Corpus.of_texts([line]), work / "raw.jsonl")
    report("one 5 MB line with no full stop", line.count(" ") + 1)


def first_run(work: Path) -> None:
    """Time `demo` with no compiled kernels. pip compiles a package's bytecode, and uv does not."""
    kernels, bytecode = work / "kernels", work / "bytecode"
    python = ("env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPYCACHEPREFIX={bytecode}")
    demo = (*VERMEIL, "demo", "-o", work / "demo")
    fresh_demo = (*python, f"NUMBA_CACHE_DIR={kernels}", *demo)
    measure(*python, *demo)  # This writes the bytecode.
    first = {"pip": measure(*fresh_demo)}
    later = measure(*fresh_demo, repeats=2)
    shutil.rmtree(kernels)
    for packages in (Path(sysconfig.get_path("purelib")), Path(vermeil.__file__).parent):
        shutil.rmtree(bytecode / packages.relative_to(packages.anchor), ignore_errors=True)
    first["uv"] = measure(*fresh_demo)
    for installer, cost in first.items():
        print(
            f"first demo after {installer}: {cost.seconds:.1f} s,",
            f"{cost.seconds / later.seconds:.1f} times a later one of {later.seconds:.1f} s",
            f"({cost.cpu_seconds / later.cpu_seconds:.1f} times its CPU time)",
        )


def main() -> None:
    options = parser(__doc__, ["labels", "words", "first-run"]).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "labels" in options.only:
            labels(options.data, Path(folder))
        if "words" in options.only:
            words(options.data, Path(folder))
        if "first-run" in options.only:
            first_run(Path(folder))


if __name__ == "__main__":
    main()
