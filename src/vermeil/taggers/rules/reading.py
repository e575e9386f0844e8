"""Reads a user's rules from files or Python values, and checks them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

from vermeil.corpus.relabelling import label_key
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.formats.shared.sheets import id_as_text
from vermeil.taggers.decoding.spans import MAX_LABELS
from vermeil.taggers.rules.rule_set import FORBIDDEN, PATTERN_PREFIX, RuleSet
from vermeil.taggers.rules.term_lists import TermList, check_pattern, read_terms

_LIKE_A_PATTERN = re.compile(r"\\[dwsb]|\[0-9\]|\[a-z\]|\[A-Z\]|\.\*")
_LABEL_REMEDY = f"Give the columns term and label. The label {FORBIDDEN} (a letter) forbids a term."


def rule_files(rules: Any) -> list[Path]:
    """Return the files that a `rules` argument names."""
    items = rules if isinstance(rules, list | tuple) else [rules]
    return [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]


def read_rules(rules: Any, labels: Sequence[str] = ()) -> RuleSet:
    """Return the rules, with their labels spelt as a model's `labels` are.

    Args:
        rules: A file, a list of files, a dictionary from terms to labels, or rows. Rows are a data
            frame or a list of dictionaries with `term`, `label` and perhaps `id`, or of tuples.
        labels: The labels of the model, if there is one.

    Example:
        >>> spans = read_rules({"Leeds": "LOC"}).apply(corpus, corpus.spans)
    """
    if paths := rule_files(rules):
        if isinstance(rules, list | tuple) and len(paths) < len(rules):
            raise UsageError("`rules=...` mixes files and rows. Give one or the other.")
        parts = [_checked(_read_file(path, labels), str(path), labels) for path in paths]
        return reduce(add, parts).respelt(labels) if len(parts) > 1 else parts[0]
    return _checked(_from_rows(rules), "rules", labels)


def _read_file(path: Path, labels: Sequence[str]) -> TermList:
    if path.is_dir():
        raise InputError.at(path, None, "this is a folder", "Name the file that holds the rules.")
    # The corpus's encoding says nothing about a list that was made elsewhere.
    listed = read_terms(Source(path, {}), None, None, labels)
    if not listed.terms:
        log.warning(f"{path} holds no rules.")
    return listed


def _from_rows(rows: Any) -> TermList:
    if hasattr(rows, "columns"):
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if not isinstance(rows, Iterable):
        raise UsageError("`rules=...` takes a file, or a dictionary from terms to labels.")
    listed = TermList([], [], [], [])
    for number, row in enumerate(rows.items() if isinstance(rows, Mapping) else rows, 1):
        cells = list(map(row.get, ("term", "label", "id")) if isinstance(row, Mapping) else row)
        term, label, concept, *_ = (*cells, None, None, None)
        if not (isinstance(term, str) and term.strip() and isinstance(label, str | None)):
            raise InputError.at("rules", number, f"{row!r} is not a rule", _LABEL_REMEDY)
        if term.startswith(PATTERN_PREFIX):
            check_pattern(term, "rules", number)
        listed.terms.append(term.strip())
        listed.labels.append((label or "").strip())
        listed.ids.append(id_as_text(concept) or "")
        listed.lines.append(number)
    return listed


def _checked(listed: TermList, place: str, labels: Sequence[str]) -> RuleSet:
    """Refuse rules without a label, and warn of those that may not do what was meant."""
    terms, names, ids, lines = listed
    for bad, cause in (("", "no label"), ("0", "a zero as its label")):
        if bad not in labels and bad in names:
            row = names.index(bad)
            raise InputError.at(place, lines[row], f"{terms[row]!r} has {cause}", _LABEL_REMEDY)
    rules = RuleSet(terms, names, ids).respelt(labels)
    if len(rules.labels) > MAX_LABELS:
        cause = f"there are {len(rules.labels):,} different labels, such as {rules.labels[0]!r}"
        raise InputError.at(place, None, cause, "Name the columns term, label and id in a header.")
    known = set(map(label_key, labels))
    if known and (new := [name for name in rules.labels if label_key(name) not in known]):
        log.warning(
            f"{place}: the model has no label {', '.join(new[:10])}, so only rules will find it. "
            f"The model has {', '.join(labels)}."
        )
    _warn_of_conflicts(rules, place, lines)
    for term, line in zip(terms, lines, strict=True):
        has_mark = "\\" in term or "[" in term or "*" in term  # This is quicker than the search.
        if has_mark and not term.startswith(PATTERN_PREFIX) and _LIKE_A_PATTERN.search(term):
            log.warning(
                f"{place}, line {line}: {term} is matched letter for letter. If it is a "
                f"regular expression, write {PATTERN_PREFIX}{term}"
            )
            break
    return rules


def _warn_of_conflicts(rules: RuleSet, place: str, lines: list[int]) -> None:
    if len(set(rules.terms)) == len(rules):
        return
    first: dict[str, int] = {}
    labels = rules.term_labels
    rows = [
        n for n, term in enumerate(rules.terms) if labels[first.setdefault(term, n)] != labels[n]
    ]
    if rows:
        term = rules.terms[rows[0]]
        log.warning(
            f"{place}: ignored {count_noun(len(rows), 'rule')} whose term already has another "
            f"label. {term!r} is {labels[first[term]]} on line {lines[first[term]]} and "
            f"{labels[rows[0]]} on line {lines[rows[0]]}."
        )
