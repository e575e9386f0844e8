"""Turns a system's errors into rules, keeping those that would have helped on the same gold."""

import csv
import io
from typing import NamedTuple

import numpy as np

from vermeil.arrays import Bools, Ints, ranges
from vermeil.corpus.span_array import SpanArray
from vermeil.files.output import PathName, atomic_write
from vermeil.formats.delimited import escape_formula
from vermeil.scoring.evaluation import Evaluation
from vermeil.scoring.matching import find_identical
from vermeil.taggers.rules.rule_set import FORBIDDEN, PATTERN_PREFIX, RuleSet
from vermeil.taggers.rules.term_lists import COMMENTS, MAX_TERM_CHARACTERS


class SuggestedRule(NamedTuple):
    """A rule, with the errors that it alone would remove from the evaluated text and add to it."""

    term: str
    label: str
    fixes: int
    breaks: int


def suggest_rules(evaluation: Evaluation) -> list[SuggestedRule]:
    """Return a rule for each wrong phrase where it fixes more than it breaks, the best first."""
    errors = evaluation.systems[0].phrases
    wanted = [(count, term, label) for (term, label), count in errors.missed.items()]
    wanted += [(count, term, label) for (term, label, _), count in errors.confused.items()]
    wanted += [(count, term, FORBIDDEN) for (term, _), count in errors.false.items()]
    labels: dict[str, str] = {}
    for _, term, label in sorted(wanted, key=lambda row: -row[0]):
        if _reads_back(term):
            labels.setdefault(term, label)
    rules = RuleSet(list(labels), list(labels.values()), [""] * len(labels))
    fixes, breaks = (counts.tolist() for counts in _effects(rules, evaluation))
    rows = map(SuggestedRule, rules.terms, rules.term_labels, fixes, breaks)
    return sorted(
        (r for r in rows if r.fixes > r.breaks), key=lambda r: (r.breaks - r.fixes, r.term)
    )


def _reads_back(term: str) -> bool:
    is_special = term.startswith((PATTERN_PREFIX, *COMMENTS)) or term.endswith((",", ";"))
    return not is_special and len(term) <= MAX_TERM_CHARACTERS


def _effects(rules: RuleSet, evaluation: Evaluation) -> tuple[Ints, Ints]:
    """Count, for each rule, the false and missed spans that it would remove and that it would add."""
    scores, documents = evaluation.scores, evaluation.scores.documents
    start, end, rule = rules.matches(documents)
    names = scores.gold_spans.labels
    numbers = [-1 if name == FORBIDDEN else names.index(name) for name in rules.term_labels]
    label = np.array(numbers, np.int64)[rule]
    forbids = label < 0

    own_start, own_end = documents.positions(scores.predicted_spans)
    first = np.searchsorted(np.maximum.accumulate(own_end), start, side="right")
    last = np.maximum(np.searchsorted(own_start, end), first)
    match, span = np.repeat(np.arange(len(rule)), last - first), ranges(first, last)
    is_within = (start[match] <= own_start[span]) & (own_end[span] <= end[match])
    is_same = (start[match] == own_start[span]) & (end[match] == own_end[span])
    is_same &= label[match] == scores.predicted_spans.label[span]
    removed = np.where(forbids[match], is_within, (own_end[span] > start[match]) & ~is_same)

    added = ~forbids & evaluation.layers.regions_by_annotator[0].asks_about(
        SpanArray.of(start, end, label)
    )
    added[match[is_same]] = False
    made = documents.table_from_positions(start[added], end[added], label[added], names)
    is_right = np.append(
        find_identical(documents, made, scores.gold_spans) >= 0, ~scores.is_correct[span[removed]]
    )
    changed = np.append(rule[added], rule[match[removed]])

    def count(which: Bools) -> Ints:
        return np.bincount(changed[which], minlength=len(rules))

    return count(is_right), count(~is_right)


def write_rules(rules: list[SuggestedRule], path: PathName) -> None:
    """Write rules as CSV that a spreadsheet opens, with every term as text."""
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t" if str(path).lower().endswith(".tsv") else ",")
    writer.writerow(SuggestedRule._fields)
    writer.writerows((*map(escape_formula, rule[:2]), *rule[2:]) for rule in rules)
    with atomic_write(path) as stream:
        stream.write(table.getvalue().encode("utf-8-sig", "replace"))
