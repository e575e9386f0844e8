"""Writes CoNLL-U Plus: the ten standard columns, then CONLL:NER."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from vermeil.corpus import Corpus
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.formats.conllu.fields import STANDARD, escaped
from vermeil.formats.lines import on_one_line
from vermeil.formats.shared.losses import Holds
from vermeil.formats.shared.tags import count_selections, tagged
from vermeil.settings.files import WriteOptions

HOLDS = Holds(annotators=True, tokens=True, pos=True, unannotated=True, partial=True, tags=True)


def _cell(value: str) -> str:
    return on_one_line(value).replace("\t", " ")


def _misc(before: str, after: str, is_last: bool) -> str:
    usual = "" if is_last else " "
    parts = [f"SpacesBefore={escaped(before)}"] * bool(before)
    if after != usual:
        parts.append(f"SpacesAfter={escaped(after)}" if after else "SpaceAfter=No")
    return "|".join(parts) or "_"


def _lines(batch: Corpus, writing: WriteOptions, tally: DataNotes) -> Iterator[str]:
    tags = tagged(batch, writing, tally)
    tokens, names = tags.flat.tokens, tags.tags("_")
    pos = np.array([*batch.tokens.labels, "_"], object)[tokens.given_pos()]
    count_selections(batch, tally)
    for doc, (name, (first, last)) in enumerate(
        zip(batch.written_ids(), pairwise(tokens.doc_bounds.tolist()), strict=True)
    ):
        tally.add("left out {} with no token", "document", first == last)
        if first == last:
            continue
        text, name, annotator = batch.texts[doc], _cell(name), batch.annotators[doc]
        yield f"# newdoc id = {name}\n" + f"# annotator = {_cell(annotator or '')}\n" * bool(
            annotator
        )
        start, end = (
            (edge[first:last] - batch.base[doc]).tolist() for edge in (tokens.start, tokens.end)
        )
        start.append(len(text))
        openers = [*np.flatnonzero(tokens.opens[first:last]).tolist(), last - first]
        for number, (a, b) in enumerate(pairwise(openers), 1):
            yield f"# sent_id = {name}-{number}\n# text = {_cell(text[start[a] : end[b - 1]])}\n"
            for t in range(a, b):
                misc = _misc(
                    text[: start[0]] if t == 0 else "",
                    text[end[t] : start[t + 1]],
                    t == last - first - 1,
                )
                form, xpos, tag = map(
                    _cell, (text[start[t] : end[t]], pos[first + t], names[first + t] or "_")
                )
                yield f"{t - a + 1}\t{form}\t_\t_\t{xpos}\t_\t_\t_\t_\t{misc}\t{tag}\n"
            yield "\n"


def write(
    batches: Iterable[Corpus], output: PathName, writing: WriteOptions, tally: DataNotes
) -> None:
    with atomic_write(output) as stream:
        stream.write(f"# global.columns = {' '.join(STANDARD)} CONLL:NER\n".encode())
        for batch in batches:
            stream.write("".join(_lines(batch, writing, tally)).encode())
