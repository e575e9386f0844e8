"""python-crfsuite with the usual features: words and shapes within two tokens, bigrams and affixes.

python -m benchmarks.crfsuite_peer train TRAIN.conll MODEL
python -m benchmarks.crfsuite_peer tag MODEL RAW.jsonl OUT.jsonl

These commands are CRFsuite as people run it, with features made in Python. The time of its C core
alone, in CPU seconds, leaves out starting, reading, tokenising, making features and writing.
`train` saves it in MODEL.seconds, and `core_tagging_seconds` measures it for tagging.
"""

import json
import re
import sys
import time
import timeit
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path

import pycrfsuite

_TOKEN = re.compile(r"\w+(?:[-.']\w+)*|\S")
_BATCH_SENTENCES = 1000


@cache
def _shape(word: str) -> str:
    kinds = "".join(
        "X" if c.isupper() else "x" if c.islower() else "0" if c.isdigit() else c for c in word
    )
    return re.sub(r"(.)\1+", r"\1", kinds)


def features(words: list[str]) -> list[list[str]]:
    lower = ["<s>"] * 2 + [word.lower() for word in words] + ["</s>"] * 2
    shapes = ["<s>"] * 2 + [_shape(word) for word in words] + ["</s>"] * 2
    rows = []
    for i, word in enumerate(words, 2):
        row = [
            "bias",
            f"word={word}",
            f"b-={lower[i - 1]}|{lower[i]}",
            f"b+={lower[i]}|{lower[i + 1]}",
        ]
        for offset in range(-2, 3):
            row += (f"w{offset}={lower[i + offset]}", f"s{offset}={shapes[i + offset]}")
        for n in range(1, 5):
            row += (f"p{n}={lower[i][:n]}", f"x{n}={lower[i][-n:]}")
        rows.append(row)
    return rows


def sentences(conll: Path) -> list[list[list[str]]]:
    blocks = conll.read_text(encoding="utf-8").split("\n\n")
    rows = ([line.split(" ") for line in block.split("\n") if line] for block in blocks)
    return [sentence for sentence in rows if sentence and sentence[0][0] != "-DOCSTART-"]


def train(conll: Path, model: Path, c1: float = 0.0) -> None:
    """Training is fastest without an L1 penalty, `c1`. With one, tagging is a third faster."""
    trainer = pycrfsuite.Trainer(
        "lbfgs", {"c1": c1, "c2": 0.1, "max_iterations": 100}, verbose=False
    )
    for sentence in sentences(conll):
        trainer.append(features([row[0] for row in sentence]), [row[-1] for row in sentence])
    began = time.process_time()
    trainer.train(str(model))
    model.with_suffix(".seconds").write_text(str(time.process_time() - began))


def core_tagging_seconds(model: Path, tokenised: Iterable[list[str]]) -> float:
    """Time only `Tagger.tag`, on `ItemSequence`s that are built beforehand. Take the best of two."""
    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    remaining, seconds = iter(tokenised), 0.0
    while batch := [
        pycrfsuite.ItemSequence(features(words)) for words in islice(remaining, _BATCH_SENTENCES)
    ]:
        timer = timeit.Timer(lambda: list(map(tagger.tag, batch)), timer=time.process_time)
        seconds += min(timer.repeat(repeat=2, number=1))
    return seconds


def tag_conll(model: Path, conll: Path, output: Path) -> None:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    with output.open("w", encoding="utf-8") as stream:
        for sentence in sentences(conll):
            words = [row[0] for row in sentence]
            stream.writelines(
                f"{w} {t}\n" for w, t in zip(words, tagger.tag(features(words)), strict=True)
            )
            stream.write("\n")


def tag(model: Path, raw: Path, output: Path) -> None:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(model))
    with raw.open(encoding="utf-8") as lines, output.open("w", encoding="utf-8") as stream:
        for line in lines:
            record = json.loads(line)
            spans: list[dict] = []
            for sentence in re.finditer(r"\S.*?(?:[.!?](?=\s)|$)", record["text"], re.MULTILINE):
                tokens = list(_TOKEN.finditer(record["text"], *sentence.span()))
                before = "O"
                for token, found in zip(
                    tokens, tagger.tag(features([t[0] for t in tokens])), strict=True
                ):
                    if found[0] == "I" and found[2:] == before[2:]:
                        spans[-1]["end"] = token.end()
                    elif found != "O":
                        spans.append(
                            {"start": token.start(), "end": token.end(), "label": found[2:]}
                        )
                    before = found
            stream.write(json.dumps({**record, "spans": spans}) + "\n")


if __name__ == "__main__":
    {"train": train, "tag": tag}[sys.argv[1]](*map(Path, sys.argv[2:]))
