"""How much 100,000 rules slow tagging, by CPU time on one core.

The terms are the entities of CoNLL-2003's training file, and then phrases of two to four words from
the text itself that start and end with a rare word. So every term occurs, which is a hard case.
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


def write_rules(gold: Corpus, texts: list[str], path: Path) -> None:
    rules = {span.text: span.label for document in gold for span in document.spans or ()}
    words = re.findall(r"\S+", " ".join(dict.fromkeys(texts)))
    common = {word for word, _ in Counter(words).most_common(_COMMON_WORDS)}
    random, labels = np.random.default_rng(0), [*gold.labels, "O"]
    for start in random.permutation(len(words) - 4).tolist():
        phrase = words[start : start + 2 + start % 3]
        if all(word.isalpha() and word not in common for word in (phrase[0], phrase[-1])):
            rules.setdefault(" ".join(phrase), labels[start % len(labels)])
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
    arguments = parser(__doc__)
    arguments.add_argument("--tokens", type=int, default=20_000_000)
    arguments.add_argument("--repeats", type=int, default=3)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, raw, rules, out = (
            Path(name, n) for n in ("model", "raw.jsonl", "rules.csv", "out.jsonl")
        )
        gold = vermeil.read(options.data / "conll2003/eng.train.gz")
        plain, tokens = vermeil.train(gold, model), write_raw(options.data, options.tokens, raw)
        texts = vermeil.read(raw).texts
        write_rules(gold, texts, rules)
        ruled = vermeil.adjust(plain, rules=rules)
        spans = ruled.tag(texts).spans
        made = 0 if spans.extras is None else np.count_nonzero(spans.extras)
        print(f"{tokens:,} tokens. Rules made {made:,} of {len(spans):,} spans.")
        command = (*VERMEIL, "tag", model, raw, "-o", out, "--jobs", "1")
        runs = {
            "In memory": (lambda: cpu_seconds(plain, texts), lambda: cpu_seconds(ruled, texts)),
            "Whole process": (
                lambda: measure(*command).cpu_seconds,
                lambda: measure(*command, "--rules", rules).cpu_seconds,
            ),
        }
        for title, pair in runs.items():
            before, after = np.min([[run() for run in pair] for _ in range(options.repeats)], 0)
            print(
                f"{title}: {before:.2f} s, and {after:.2f} s with rules ({after / before - 1:+.0%})"
            )


if __name__ == "__main__":
    main()
