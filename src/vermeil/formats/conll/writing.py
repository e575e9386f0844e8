"""Writes CoNLL columns: the word, its POS tag where there is one, and its tag."""

import re
from collections.abc import Iterable

import numpy as np

from vermeil.arrays import Bools, run_numbers
from vermeil.corpus import Corpus
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError
from vermeil.feedback import count_noun
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, atomic_write
from vermeil.formats.conll.sample import DOCSTART
from vermeil.formats.shared.losses import ASSUME_ADVICE, Capabilities, asked_labels
from vermeil.formats.shared.tags import TaggedTokens, encode_tags
from vermeil.settings.files import WriteOptions

CAPABILITIES = Capabilities(ids=False, tokens=True, pos=True, partial=True, tags=True)
_SPACES = re.compile(r"\s+")


def write(
    batches: Iterable[Corpus], output: PathName, options: WriteOptions, notes: DataNotes
) -> None:
    needs_docstart = False
    with_pos = None
    with atomic_write(output) as stream:
        for batch in batches:
            tags = encode_tags(batch, options, notes)
            tokens, labelled = tags.flat.tokens, bool(batch.annotated.any())
            notes.add(
                "left out {} with no token",
                "document",
                int(np.sum(np.diff(tokens.doc_bounds) == 0)),
            )
            if not len(tokens):
                continue
            pos = tokens.given_pos()
            if with_pos is None:
                with_pos = labelled and bool((pos >= 0).all())
            lines = _safe_words(tokens)[tokens.vocabulary.ids]
            if with_pos:
                lines += _column([*batch.tokens.labels, "_"], " ")[pos]
            else:
                notes.add("cannot hold the POS tag of {}", "token", int(np.sum(pos >= 0)))
            if labelled:
                lines += _column(tags.names, " ")[tags.ids]
                notes.add(
                    "wrote _ for white space in the label of {}", "span", _count_spaced_labels(tags)
                )
            lines[tokens.sentence_bounds[1:] - 1] += "\n"
            written = np.flatnonzero(_tokens_to_write(tags, labelled, output, notes))
            opens_document = np.diff(run_numbers(tokens.doc_bounds)[written], prepend=-1) > 0
            needs_docstart = needs_docstart or bool((tokens.opens[written] & ~opens_document).any())
            if needs_docstart:
                pos_cell, tag_cell = " -X-" if with_pos else "", " O" if labelled else ""
                marker = f"{DOCSTART}{pos_cell}{tag_cell}\n\n"
                lines[written[opens_document]] = marker + lines[written[opens_document]]
            stream.write("\n".join([*lines[written], ""]).encode())


def _safe_words(tokens: Tokens) -> np.ndarray:
    """Return the vocabulary, changed where a word would split a line or open a document."""
    words = tokens.words
    together = "".join(words)  # one search usually shows that no word needs changing
    if _SPACES.search(together) or DOCSTART in together.upper():
        words = [
            _SPACES.sub("_", word.replace("-", "‐", word.upper().startswith(DOCSTART)))
            for word in words
        ]
    return np.array(words, object)


def _count_spaced_labels(tags: TaggedTokens) -> int:
    """Return how many spans have white space in their label."""
    return sum(n for name, n in tags.flat.spans.label_counts().items() if _SPACES.search(name))


def _column(values: list[str], separator: str) -> np.ndarray:
    return np.array([separator + _SPACES.sub("_", value) for value in values], object)


def _tokens_to_write(
    tags: TaggedTokens, labelled: bool, output: PathName, notes: DataNotes
) -> Bools:
    """Return which tokens to write: those of the sentences that were asked about.

    Other sentences are left out, because `O` must not stand for "not annotated".
    """
    tokens = tags.flat.tokens
    bounds = tokens.sentence_bounds
    asked = asked_labels(tokens.corpus, tokens.start, tokens.end, answered=labelled)
    wanted = np.logical_or.reduceat(asked.any(axis=1), bounds[:-1])
    if labelled:
        partly = int((wanted & ~np.logical_and.reduceat(tags.known, bounds[:-1])).sum())
        if partly:
            cause = f"CoNLL cannot say what was not asked, and that affects at least {count_noun(partly, 'sentence')}"
            raise InputError.at(output, None, cause, ASSUME_ADVICE)
        notes.add("left out {} that nobody judged", "sentence", int((~wanted).sum()))
    return np.repeat(wanted, np.diff(bounds))
