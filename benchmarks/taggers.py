"""The `crf` beside its peers: F1 from words alone, and whole-process speed."""

import shutil
import sys
import tempfile
import timeit
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora, crfsuite_peer, opennlp_peer
from benchmarks.common import VERMEIL, Cost, measure, parser
from benchmarks.texts import count_word_types, heaps_exponent, write_raw
from vermeil import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.results import Table, percent
from vermeil.scoring import score

Command = tuple[object, ...]

PEER = (sys.executable, "-m", "benchmarks.crfsuite_peer")
SPACY = (sys.executable, "-m", "benchmarks.spacy_peer")
_CALL = (sys.executable, "-c", "import sys, vermeil; vermeil.tag(*sys.argv[1:])")
_PEER_TOKENS = 1_000_000


def accuracy(data: Path, work: Path, with_peer: bool) -> None:
    rows = []
    for name in ("conll2000", *corpora.ENTITY_CORPORA, "nerkor", "weibo"):
        splits = corpora.load(name, data)
        row = [name, percent(score(splits.test, vermeil.train(splits.train).tag(splits.test)).f1)]
        if with_peer:
            train, test, found, model = (
                work / n for n in ("train.conll", "test.conll", "found.conll", "peer")
            )
            vermeil.write(splits.train, train)
            vermeil.write(splits.test, test)
            crfsuite_peer.train(train, model)
            crfsuite_peer.tag_conll(model, test, found)
            row.append(percent(vermeil.evaluate(test, found).f1))
        rows.append(row)
    print(Table(["Test F1", "crf", *["CRFsuite"] * with_peer], rows))


def raw_text(data: Path) -> None:
    """What segmenting raw text costs a model that was trained on someone else's tokens."""
    rows = []
    for name, trained in (("genia", 500), ("craft", 30)):
        tokenised, plain = (
            vermeil.read(data / name / f"chunks.{kind}.gz") for kind in ("conll", "jsonl")
        )
        model = vermeil.train(tokenised[:trained])
        given, raw = (
            score(test, model.tag(test)).f1 for test in (tokenised[trained:], plain[trained:])
        )
        rows.append([name, percent(given), percent(raw), f"{100 * (given - raw):.2f}"])
    print(Table(["F1", "gold tokens", "raw text", "loss"], rows))


def _sentences(corpus: Corpus) -> Iterator[list[str]]:
    """Yield the words of each sentence, so that the C core tags the very tokens that Vermeil does."""
    for batch in corpus.batches():
        tokens = segment(batch)
        words = np.array(tokens.words, object)[tokens.vocabulary.ids].tolist()
        yield from (words[a:b] for a, b in pairwise(tokens.sentence_bounds.tolist()))


def _train(data: Path, work: Path) -> Cost:
    """Train `work/model` on CoNLL-2003, and compile the kernels that tagging needs."""
    vermeil.write(corpora.load("conll2003", data).train, work / "train.conll")
    cost = measure(*VERMEIL, "train", work / "train.conll", "-o", work / "model", repeats=3)
    write_raw(data, _PEER_TOKENS, work / "small.jsonl")
    _tag(work, work / "small.jsonl", repeats=1)
    return cost


def _tag(work: Path, raw: Path, cores: int = 1, repeats: int = 3, python: bool = False) -> Cost:
    """Time `tag`. Each run writes a new file, since replacing one is another job."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=work) as folder:
            model, out = work / "model", Path(folder, "out.jsonl")
            command = (
                (*_CALL, model, raw, out) if python else (*VERMEIL, "tag", model, raw, "-o", out)
            )
            costs.append(measure(*command, cores=cores))
    return min(costs, key=lambda cost: cost.seconds)


def speed(data: Path, work: Path, sizes: list[int]) -> None:
    """Training and tagging beside CRFsuite's C core, and beside CRFsuite as people run it."""
    peer_model, raw = work / "crfsuite", work / "raw.jsonl"
    ours = _train(data, work)
    usual = measure(*PEER, "train", work / "train.conll", peer_model).seconds
    core = float(peer_model.with_suffix(".seconds").read_text())
    times = {"Vermeil": ours.seconds, "CRFsuite's C core": core, "CRFsuite as people run it": usual}
    rows = [[name, f"{own:.2f}", f"{own / ours.seconds:.1f}"] for name, own in times.items()]
    print(Table(["train on CoNLL-2003, one core", "seconds", "ratio"], rows))
    print(f"Vermeil took {ours.cpu_seconds:.2f} CPU seconds and {ours.megabytes:.0f} MB.\n")

    crfsuite_peer.train(work / "train.conll", peer_model, c1=0.1)  # its fastest model to tag with
    print(f"The vocabulary grows with an exponent of {heaps_exponent(data):.2f}.")
    for size in sizes:
        tokens = write_raw(data, size, raw)
        # The peer's rate does not change with size, so it tags an even sample of a long text.
        sample = vermeil.read(raw)[:: max(1, tokens // _PEER_TOKENS)]
        vermeil.write(sample, work / "sample.jsonl")
        scale = tokens / len(segment(sample))
        command = (*PEER, "tag", peer_model, work / "sample.jsonl", work / "peer.jsonl")
        usual = scale * measure(*command).seconds
        core = scale * crfsuite_peer.core_tagging_seconds(peer_model, _sentences(sample))
        rows = []
        for name, cores, python in (
            ("one core", 1, False),
            ("two", 2, False),
            ("two, from Python", 2, True),
        ):
            cost = _tag(work, raw, cores, 3 if cores == 1 else 2, python)
            seconds = (f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}")
            ratios = (f"{peer / cost.seconds:.1f}" for peer in (core, usual))
            rows.append(
                [name, *seconds, round(tokens / cost.seconds), round(cost.megabytes), *ratios]
            )
        print(
            f"tag {tokens:,} tokens of {count_word_types(raw):,} word types. CRFsuite's C core tags",
            f"{tokens / core:,.0f} a second, and CRFsuite as people run it {tokens / usual:,.0f}.",
        )
        titles = ["", "seconds", "CPU", "tokens/s", "MB", "x C core", "x as people run it"]
        print(Table(titles, rows), "\n", flush=True)
    _one_sentence(work)


def _one_sentence(work: Path) -> None:
    text = "The Bank of England said on Friday that growth in Germany had slowed ."
    vermeil.write(Corpus.of([text]), work / "sentence.jsonl")
    rounds = [
        (
            _tag(work, work / "sentence.jsonl", repeats=1).seconds,
            measure(sys.executable, "-c", "import numba").seconds,
        )
        for _ in range(9)
    ]
    ours, numba = np.min(rounds, axis=0)
    print(
        f"one sentence as a command: {ours:.2f} s, which is {ours / numba:.2f} times `import numba`"
    )
    loaded, texts = vermeil.load(work / "model"), vermeil.read(work / "small.jsonl").texts
    sentences = iter([own for own in texts if 10 <= own.count(" ") <= 30])
    again = min(timeit.repeat(lambda: loaded(text), number=200, repeat=5)) / 200
    new = min(timeit.repeat(lambda: loaded(next(sentences)), number=200, repeat=5)) / 200
    print(f"as a call: {1000 * again:.3f} ms, and {1000 * new:.3f} ms for a new sentence each time")
    print(f"--help: {measure(*VERMEIL, '--help', repeats=5).seconds:.2f} s")


def slow_peers(data: Path, work: Path) -> None:
    """Training and tagging beside spaCy and OpenNLP, on one core and the same text."""
    gold, raw = corpora.load("conll2003", data).train, work / "small.jsonl"
    training, tagging = _train(data, work).seconds, _tag(work, raw).seconds
    tokens = len(segment(vermeil.read(raw)))
    vermeil.write(gold, work / "train.spacy")
    commands: dict[str, tuple[Command, Command]] = {
        "spaCy, one epoch": (
            (*SPACY, "train", work / "train.spacy", work / "spacy"),
            (*SPACY, "tag", work / "spacy", raw, work / "peer.jsonl"),
        )
    }
    if shutil.which("opennlp"):
        commands["OpenNLP"] = (
            opennlp_peer.training(gold, work),
            opennlp_peer.tagging(vermeil.read(raw), work),
        )
    else:
        print("OpenNLP is left out: `opennlp` is not on the PATH.")
    times = {"Vermeil": [training, tagging]}
    times |= {name: [measure(*own).seconds for own in both] for name, both in commands.items()}
    rows = [
        [name, f"{a:.1f}", f"{a / training:.1f}", round(tokens / b), f"{b / tagging:.1f}"]
        for name, (a, b) in times.items()
    ]
    print(Table(["One core", "train, s", "ratio", f"tag {tokens:,}, tokens/s", "ratio"], rows))


def main() -> None:
    arguments = parser(__doc__, ["accuracy", "raw-text", "speed", "slow-peers"])
    arguments.add_argument(
        "--tokens",
        type=int,
        nargs="+",
        default=[2_000_000, 30_000_000],
        help="how much text to tag",
    )
    arguments.add_argument(
        "--no-peer", action="store_true", help="leave CRFsuite out of the accuracy table"
    )
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if "accuracy" in options.only:
            accuracy(options.data, Path(work), not options.no_peer)
        if "raw-text" in options.only:
            raw_text(options.data)
        if "speed" in options.only:
            speed(options.data, Path(work), options.tokens)
        if "slow-peers" in options.only:
            slow_peers(options.data, Path(work))


if __name__ == "__main__":
    main()
