"""How many of `audit`'s first findings are errors that were planted in a clean corpus."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

import vermeil
from benchmarks import corpora
from benchmarks.common import parser
from vermeil import Corpus, Document, Span
from vermeil.results import Table, percent
from vermeil.workflows.audit import Finding

SHARE = 0.05
Planted = dict[int, list[tuple[Span, Span | None]]]  # per document: each span, and what it became


def corrupt(corpus: Corpus, seed: int) -> tuple[Corpus, Planted]:
    """Drop, relabel or shift by one token, in equal parts, SHARE of the spans."""
    random, labels = np.random.default_rng(seed), corpus.labels
    documents, planted = [], defaultdict(list)
    for number, document in enumerate(corpus):
        spans = list(document.spans)
        for span in document.spans:
            if random.random() >= SHARE:
                continue
            spans.remove(span)
            options = [
                [None],
                [replace(span, label=label) for label in labels if label != span.label],
                _shifted(document, span, spans) or [None],
            ][random.integers(3)]
            wrong = options[random.integers(len(options))]
            spans += [wrong] if wrong else []
            planted[number].append((span, wrong))
        documents.append(replace(document, spans=sorted(spans)))
    return Corpus.of(documents), planted


def _shifted(document: Document, span: Span, others: list[Span]) -> list[Span]:
    """The span with one edge moved by a token, within its sentence and clear of the others."""
    opening, closing = next(s for s in document.sentences if s[0] <= span.start < s[1])
    starts, ends = zip(*(t for t in document.tokens if opening <= t[0] < closing), strict=True)
    first, last = starts.index(span.start), ends.index(span.end)
    moves = ((first - 1, last), (first + 1, last), (first, last - 1), (first, last + 1))
    moved = (Span(starts[a], ends[b], span.label) for a, b in moves if 0 <= a <= b < len(ends))
    return [m for m in moved if not any(s.start < m.end and m.start < s.end for s in others)]


def judge(findings: list[Finding], planted: Planted) -> tuple[float, float]:
    """The share that point at a planted error, each counted once, and that undo it exactly."""
    hit, undone = set(), 0
    for finding in findings:
        for span, _ in planted.get(finding.doc, ()):
            if span.start < finding.end and finding.start < span.end:
                undone += (finding.doc, span) not in hit and finding.suggested == span
                hit.add((finding.doc, span))
                break
    return len(hit) / len(findings), undone / len(findings)


def main() -> None:
    arguments = parser(__doc__, ("conll2003", "dutch", "spanish", "btc"))
    options = arguments.parse_args()
    rows = []
    for name in options.only:
        corpus, planted = corrupt(corpora.load(name, options.data).train, seed=0)
        findings = vermeil.audit(corpus).findings
        shares = [judge(findings[:top], planted) for top in (100, 500)]
        count = sum(map(len, planted.values()))
        rows.append([name, count, *map(percent, (shares[0][0], *shares[1]))])
    print(Table(["corpus", "planted", "top 100", "top 500", "top 500, fix exact"], rows))


if __name__ == "__main__":
    main()
