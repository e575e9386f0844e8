"""The speed of members beside other tools."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import vermeil
from benchmarks.common import measure, parser
from benchmarks.corpora import draw_sentences, load
from vermeil import Corpus
from vermeil.members import member_from, run_member

PRETRAINED = "dslim/bert-base-NER"
TERMS = 1_000_000
NO_GOLD = Corpus.of([])


def compare(title: str, jobs: dict[str, Callable[[], int]]) -> None:
    """The CPU time of each job, which returns its number of spans. Vermeil's comes first."""
    own = 0.0
    for name, job in jobs.items():
        began = time.process_time()
        spans = job()
        seconds = time.process_time() - began
        own = own or seconds
        print(
            f"{title}, {name}: {seconds:.1f} s, {seconds / own:.1f} times Vermeil's, {spans:,} spans"
        )


def gazetteer_speed(text: Corpus) -> None:
    import ahocorasick_rs
    import spacy

    words = np.array(sorted({w for own in text.texts for w in own.split() if w.isalpha()}), object)
    random = np.random.default_rng(0)
    rows, lengths = random.choice(words, (TERMS, 4)), random.integers(2, 5, TERMS)
    terms = [" ".join(row[:length]) for row, length in zip(rows, lengths, strict=True)]
    terms[:2000] = random.choice(words, 2000)
    text = Corpus.of_texts(text.texts * 5)

    def own() -> int:
        member = member_from(f"gazetteer[case=exact]:{path}")
        return len(run_member(member, text, NO_GOLD).spans)

    def automaton() -> int:
        # Spaces stand in for word boundaries, as this text is tokenised.
        patterns = [f" {term} " for term in path.read_text("utf-8").splitlines()]
        find = ahocorasick_rs.AhoCorasick(patterns).find_matches_as_indexes
        spaced = (f" {' '.join(doc.split())} " for doc in text.texts)
        return sum(len(find(doc, overlapping=True)) for doc in spaced)

    def phrase_matcher() -> int:
        nlp = spacy.blank("en")
        matcher = spacy.matcher.PhraseMatcher(nlp.vocab)
        matcher.add("TERM", list(nlp.tokenizer.pipe(path.read_text("utf-8").splitlines())))
        return sum(len(matcher(doc)) for doc in nlp.tokenizer.pipe(text.texts))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "terms.txt")
        path.write_text("warm up", "utf-8")
        own()
        path.write_text("\n".join(terms), "utf-8")
        jobs = {"Vermeil": own, "ahocorasick-rs": automaton, "spaCy PhraseMatcher": phrase_matcher}
        compare("A million terms over a million tokens", jobs)


_PIPELINE = """
import json, sys, transformers
name, path, batch_size = sys.argv[1:]
pipeline = transformers.pipeline("ner", name, aggregation_strategy="first")
pipeline([json.loads(line)["text"] for line in open(path)], batch_size=int(batch_size))
"""
_MEMBER = """
import sys, vermeil
from vermeil.members import member_from, run_member
text = vermeil.read(sys.argv[2])
run_member(member_from(f"pretrained:{sys.argv[1]}"), text, text[:0])
"""


def pretrained_speed(text: Corpus) -> None:
    """Whole processes, so importing PyTorch and loading the model count for both."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "text.jsonl")
        vermeil.write(Corpus.of_texts(text.texts), path)
        own = measure(sys.executable, "-c", _MEMBER, PRETRAINED, path).cpu_seconds
        print(f"{PRETRAINED} over {len(text.tokens):,} tokens, Vermeil: {own:.1f} s")
        for size in (1, 8):
            peer = measure(sys.executable, "-c", _PIPELINE, PRETRAINED, path, size).cpu_seconds
            print(f"Transformers' pipeline in batches of {size}: {peer / own:.1f} times Vermeil's")


def main() -> None:
    arguments = parser(__doc__, ("gazetteer", "pretrained")).parse_args()
    splits = load("conll2003", arguments.data)
    if "gazetteer" in arguments.only:
        gazetteer_speed(splits.train)
    if "pretrained" in arguments.only:
        pretrained_speed(draw_sentences(splits.dev, 800, 0)[0].unannotated())


if __name__ == "__main__":
    main()
