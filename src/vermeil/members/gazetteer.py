"""A member that matches lists of terms, on word boundaries."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from vermeil.corpus import Corpus, SpanTable
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.members.base import BatchMember
from vermeil.taggers.decoding.spans import MAX_LABELS
from vermeil.taggers.rules.rule_set import RuleSet
from vermeil.taggers.rules.term_index import CASES
from vermeil.taggers.rules.term_lists import LAYOUTS, WORKBOOK_SUFFIXES, read_terms

_LIST_SUFFIXES = ("", ".txt", ".tsv", ".csv", ".lst", *WORKBOOK_SUFFIXES)
_NOT_A_LIST = re.compile(r"\.|readme$|licen[cs]e$", re.IGNORECASE)


class Gazetteer(BatchMember):
    """Matches the terms in `path`, a file with a term on each line or a folder of such files.

    A term's label is in `column` (by default the second; 0 for none). Failing that it is the only
    one of `labels`, or else the file's name. `layout` overrides the inferred layout.
    """

    slow = False
    segments_like_gold = True

    def __init__(
        self,
        path: str,
        case: str = "smart",
        column: int | None = None,
        labels: Sequence[str] = (),
        layout: str | None = None,
    ):
        if case not in CASES:
            raise UsageError.unknown("case option", case, CASES)
        if layout is not None and layout not in LAYOUTS:
            raise UsageError.unknown("layout", layout, LAYOUTS)
        self.name = f"gazetteer:{path}"
        terms: list[str] = []
        names: list[str] = []
        ids: list[str] = []
        # The corpus's encoding says nothing about a list that was made elsewhere.
        for source in _lists_at(Path(path).expanduser()):
            default = labels[0] if len(labels) == 1 else source.stem
            own_terms, own_names, own_ids, _ = read_terms(source, layout, column, labels)
            if len(labels) != 1 and "" in own_names and any(own_names):
                log.warning(
                    f"{source.name}: no label follows {count_noun(own_names.count(''), 'term')}, "
                    f"such as {own_terms[own_names.index('')]!r}, so {default!r} stands in."
                )
            terms += own_terms
            ids += own_ids
            names += [name or default for name in own_names]
        if not terms:
            raise InputError.at(path, None, "there are no terms", "Put one term on each line.")
        self._rules = RuleSet(terms, names, ids, case).respelt()
        if len(known := self._rules.labels) > MAX_LABELS:
            cause = f"the label column holds {len(known):,} different values, such as {known[0]!r}"
            remedy = "Name the column with column=N, or give column=0 and label=NAME."
            raise InputError.at(path, None, cause, remedy)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
        for whole in batches:
            yield Corpus.concat(
                batch.with_spans(self._find(batch, conventions), self.name, self._rules.labels)
                for batch in whole.batches()
            )

    def _find(self, batch: Corpus, conventions: Conventions) -> SpanTable:
        """Return the matches with their ids. They have no score, since a list can be wrong."""
        spans = self._rules.apply(batch, SpanTable.build(), conventions)
        fields = () if spans.extras is None else spans.extras
        ids = [{"concept": own["concept"]} if "concept" in own else None for own in fields]
        return SpanTable.build(
            spans.doc, spans.start, spans.end, spans.label, spans.labels, None, ids
        )


def _lists_at(path: Path) -> list[Source]:
    if not path.is_dir():
        return [Source(path, {})]
    files = (Source(own, {}) for own in sorted(path.iterdir()) if own.is_file())
    return [
        source
        for source in files
        if source.suffix in _LIST_SUFFIXES and not _NOT_A_LIST.match(source.stem)
    ]
