"""How much 100,000 rules slow tagging, by CPU time on one core.

The terms are the entities of CoNLL-2003's training file, and then phrases of two to four words from
the text that start and end with a rare word. In the "typical" list those phrases are reversed, so
that, as in a large vocabulary, most terms have familiar words and never occur. In the "dense" list
they all occur, and rules make more spans than the model does.
"""

import csv
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import vermeil
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.texts import write_raw
from vermeil import Corpus, Tagger

TERMS = 100_000
_COMMON_WORDS = 300


def write_rules(gold: Corpus, texts: list[str], path: Path, dense: bool) -> None:
    rules = {span.text: span.label for document in gold for span in document.spans or ()}
    words = re.findall(r"\S+", " ".join(dict.fromkeys(texts)))
    common = {word for word, _ in Counter(words).most_common(_COMMON_WORDS)}
    random, labels = np.random.default_rng(0), [*gold.labels, "O"]
    for start in random.permutation(len(words) - 4).tolist():
        phrase = words[start : start + 2 + start % 3]
        if all(word.isalpha() and word not in common for word in (phrase[0], phrase[-1])):
            rules.setdefault(
                " ".join(phrase if dense else phrase[::-1]), labels[start % len(labels)]
            )
        if len(rules) == TERMS:
            break
    if len(rules) < TERMS:
        raise SystemExit(f"The text gave only {len(rules):,} terms. Give more tokens.")
    with path.open("w", encoding="utf-8", newline="") as stream:
        rows = ((*rule, f"C{number}") for number, rule in enumerate(rules.items()))
        csv.writer(stream).writerows([("term", "label", "id"), *rows])


def cpu_seconds(tagger: Tagger, texts: list[str]) -> float:
    began = time.process_time()
    tagger.tag(texts)
    return time.process_time() - began


def main() -> None:
    arguments = parser(__doc__, ["typical", "dense"])
    arguments.add_argument("--tokens", type=int, default=10_000_000)
    arguments.add_argument("--repeats", type=int, default=3)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, raw, rules, out = (
            Path(name, n) for n in ("model", "raw.jsonl", "rules.csv", "out.jsonl")
        )
        gold = vermeil.read(options.data / "conll2003/eng.train.gz")
        plain, tokens = vermeil.train(gold, model), write_raw(options.data, options.tokens, raw)
        texts = vermeil.read(raw).texts

        def whole_process(*more: object) -> float:
            out.unlink(missing_ok=True)  # Replacing an output is another job.
            return measure(*VERMEIL, "tag", model, raw, "-o", out, *more).cpu_seconds

        for kind in options.only:
            write_rules(gold, texts, rules, dense=kind == "dense")
            ruled = vermeil.adjust(plain, rules=rules)
            spans = ruled.tag(texts).spans
            made = 0 if spans.extras is None else np.count_nonzero(spans.extras)
            print(f"{kind}: rules made {made:,} of {len(spans):,} spans in {tokens:,} tokens.")
            rounds = [
                [
                    [cpu_seconds(tagger, texts) for tagger in (plain, ruled)],
                    [whole_process(*more) for more in ((), ("--rules", rules))],
                ]
                for _ in range(options.repeats)
            ]
            titles = ("In memory", "Whole process")
            for title, (before, after) in zip(titles, np.min(rounds, axis=0), strict=True):
                print(
                    f"  {title}: {before:.2f} s, with rules {after:.2f} s ({after / before - 1:+.0%})"
                )


if __name__ == "__main__":
    main()
