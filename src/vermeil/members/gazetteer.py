"""A member that matches lists of terms."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.relabelling import Spellings
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.tokens import learn_conventions
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.members.base import BatchMember
from vermeil.members.term_lists import LAYOUTS, read_terms
from vermeil.members.terms import CASES, TermIndex
from vermeil.taggers.decoding.spans import MAX_LABELS

_LIST_SUFFIXES = ("", ".txt", ".tsv", ".csv", ".lst")
_NOT_A_LIST = re.compile(r"\.|readme$|licen[cs]e$", re.IGNORECASE)


class Gazetteer(BatchMember):
    """`path` is a file with a term on each line, or a folder of such files.

    A term's label is in `column` (by default the second; 0 for none). Failing that it is the only
    one of `labels`, or else the file's name. `layout` overrules what `term_lists` would infer.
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
        # The corpus's encoding says nothing about a list that was made elsewhere.
        for source in _lists_at(Path(path).expanduser()):
            default = labels[0] if len(labels) == 1 else source.stem
            own_terms, own_names = read_terms(source, layout, column, labels)
            if len(labels) != 1 and "" in own_names and any(own_names):
                log.warning(
                    f"{source.name}: no label follows {count_noun(own_names.count(''), 'term')}, "
                    f"such as {own_terms[own_names.index('')]!r}, so {default!r} stands in."
                )
            terms += own_terms
            names += [name or default for name in own_names]
        if not terms:
            raise InputError.at(path, None, "there are no terms", "Put one term on each line.")
        label, written = number_labels(names)
        respelt, known = number_labels(list(map(Spellings().of, written)))
        label = respelt[label]
        if len(known) > MAX_LABELS:
            cause = f"the label column holds {len(known):,} different values, such as {known[0]!r}"
            remedy = "Name the column with column=N, or give column=0 and label=NAME."
            raise InputError.at(path, None, cause, remedy)
        # Accents may be stored as part of a letter or after it, in the list and in the text.
        accented = [number for number, term in enumerate(terms) if not term.isascii()]
        for form in ("NFC", "NFD"):
            terms += [unicodedata.normalize(form, terms[number]) for number in accented]
        label = np.concatenate([label, label[accented], label[accented]])
        self._index = TermIndex(terms, label, known, case)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
        for whole in batches:
            yield Corpus.concat(
                batch.with_spans(
                    self._index.find(batch, conventions), self.name, self._index.labels
                )
                for batch in whole.batches()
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
