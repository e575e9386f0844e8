"""The `crf` beside its peers: F1 from words alone, and whole-process speed."""

import shutil
import sys
import tempfile
import timeit
from pathlib import Path

import vermeil
from benchmarks import corpora, crfsuite_peer, opennlp_peer
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.texts import write_raw
from vermeil import Corpus
from vermeil.results import Table, percent
from vermeil.scoring import score

Command = tuple[object, ...]

PEER = (sys.executable, "-m", "benchmarks.crfsuite_peer")
SPACY = (sys.executable, "-m", "benchmarks.spacy_peer")
_PEER_TOKENS = 500_000  # its rate does not change with size, and it is slow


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


def _peer_commands(gold: Corpus, work: Path) -> dict[str, tuple[Command, Command]]:
    """Each peer's commands to train on `gold`, and to tag `small.jsonl`."""
    conll, docs, raw, out = (
        work / name for name in ("train.conll", "train.spacy", "small.jsonl", "out.jsonl")
    )
    vermeil.write(gold, docs)
    commands = {
        name: ((*peer, "train", data, work / model), (*peer, "tag", work / model, raw, out))
        for name, peer, data, model in (
            ("CRFsuite", PEER, conll, "crfsuite"),
            ("spaCy, one epoch", SPACY, docs, "spacy"),
        )
    }
    if shutil.which("opennlp"):
        commands["OpenNLP"] = (
            opennlp_peer.training(gold, work),
            opennlp_peer.tagging(vermeil.read(raw), work),
        )
    else:
        print("OpenNLP is left out: `opennlp` is not on the PATH.")
    return commands


def speed(data: Path, work: Path, sizes: list[int]) -> None:
    train, model, out = (work / name for name in ("train.conll", "model", "out.jsonl"))
    large, small, sentence = (work / f"{name}.jsonl" for name in ("large", "small", "sentence"))
    gold = corpora.load("conll2003", data).train
    vermeil.write(gold, train)
    peer_tokens = write_raw(data, _PEER_TOKENS, small)
    text = "The Bank of England said on Friday that growth in Germany had slowed ."
    vermeil.write(Corpus.of([text]), sentence)

    ours, rows, rates = measure(*VERMEIL, "train", train, "-o", model, repeats=3), [], {}
    for name, (training, tagging) in _peer_commands(gold, work).items():
        seconds, rates[name] = measure(*training).seconds, peer_tokens / measure(*tagging).seconds
        rows.append([name, f"{seconds:.1f}", f"{seconds / ours.seconds:.1f}", round(rates[name])])
    print(f"train: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")
    print(Table(["One core", "train, s", "ratio", "tag, tokens/s"], rows), "\n")

    single, rows = measure(*VERMEIL, "tag", model, sentence, "-o", out, repeats=5), []
    for size in sizes:
        tokens = write_raw(data, size, large)
        for cores in (1, 2):
            cost = measure(*VERMEIL, "tag", model, large, "-o", out, cores=cores)
            ratios = (f"{tokens / cost.seconds / rate:.1f}" for rate in rates.values())
            rows.append(
                [tokens, cores, round(tokens / cost.seconds), round(cost.megabytes), *ratios]
            )
    print(Table(["tag: tokens", "cores", "tokens/s", "MB", *rates], rows, 0), "\n")

    loaded = vermeil.load(model)
    sentences = iter([own for own in vermeil.read(small).texts if 10 <= own.count(" ") <= 30])
    again = min(timeit.repeat(lambda: loaded(text), number=200, repeat=5)) / 200
    new = min(timeit.repeat(lambda: loaded(next(sentences)), number=200, repeat=5)) / 200
    print(
        f"one sentence: {single.seconds:.2f} s as a command;",
        f"{1000 * again:.3f} ms as a call, and {1000 * new:.3f} ms for a new sentence each time",
    )
    print(f"--help: {measure(*VERMEIL, '--help', repeats=5).seconds:.2f} s")


def main() -> None:
    arguments = parser(__doc__, ["accuracy", "raw-text", "speed"])
    arguments.add_argument(
        "--tokens",
        type=int,
        nargs="+",
        default=[3_000_000, 30_000_000],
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


if __name__ == "__main__":
    main()
