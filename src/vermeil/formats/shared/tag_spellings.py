"""Recognises the ways in which files spell token tags, and rewrites them as `B-PER`, `I-PER` and `O`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from vermeil.corpus.schemes import parse_tag
from vermeil.errors import InputError
from vermeil.files.source import Source
from vermeil.formats.shared.standoff import SpanResolver

# What files write in place of O, with the most likely first. Beside a real O, a word is a label.
OUTSIDE_WORDS = (
    *"OUTSIDE OUT NONE NO_TAG NOTAG NO_ENTITY NON_ENTITY NOT_ENTITY OTHER OTHERS OTH".split(),
    *"NIL NULL NA N/A NAN 0 _ - *".split(),
)
_NUMBER = re.compile(r"-?\d+")
_POSITION_LAST = re.compile(r"(\w.*)[-_]([BIESLUM])")
_BRACKETS = re.compile(r"((?:\([^\s()*]+)*)\*?(\)*)")
_MIN_TOKENS_FOR_MAJORITY = 5


def is_outside(tag: str) -> bool:
    """Return whether the tag is `O`, or a word that often stands for it."""
    return tag.upper() in ("O", *OUTSIDE_WORDS)


def is_number(tag: str) -> bool:
    return bool(_NUMBER.fullmatch(tag))


def is_positional(tag: str) -> bool:
    """Return whether the value is one tag that gives a token's place in a span, such as `B-PER`."""
    if " " in tag and all(parse_tag(piece) or is_outside(piece) for piece in tag.split()):
        return False  # the tags of a whole sentence
    return len(tag) > 2 and bool(parse_tag(tag) or _POSITION_LAST.fullmatch(tag))


def are_brackets(tags: Iterable[str]) -> bool:
    """Return whether the tags are brackets, as in OntoNotes: `(PERSON*`, `*`, `*)` and `(GPE)`."""
    distinct = set(tags) - {"-"}
    return (
        all(tag and _BRACKETS.fullmatch(tag) for tag in distinct)
        and any(tag.startswith("(") for tag in distinct)
        and any("*" in tag for tag in distinct)
    )


def brackets_to_tags(cells: Iterable[str | None]) -> list[str | None]:
    """Rewrite a run of brackets as tags, with nested spans stacked as in `I-ORG|B-LOC`.

    An empty cell ends a sentence. A bracket without a partner is left as it is, and so is no tag.
    """
    tags: list[str | None] = []
    unclosed: list[tuple[str, int, str]] = []  # the label, place and cell of each open bracket
    for cell in [*cells, ""]:
        found = _BRACKETS.fullmatch("*" if cell == "-" else cell) if cell else None
        labels = found[1].split("(")[1:] if found else []
        if not found or len(found[2]) > len(unclosed) + len(labels):
            while not cell and unclosed:
                _, place, opening = unclosed.pop()
                tags[place] = opening
            tags.append(cell)
            continue
        stack = [f"I-{label}" for label, _, _ in unclosed] + [f"B-{label}" for label in labels]
        unclosed += [(label, len(tags), found[0]) for label in labels]
        del unclosed[len(unclosed) - len(found[2]) :]
        tags.append("|".join(stack) or "O")
    return tags[:-1]


def given_tag_names(resolver: SpanResolver) -> list[str]:
    """Return the `tag_names` option as a list. It may name a file that lists them."""
    given = resolver.option("tag_names")
    if isinstance(given, str) and "," not in given and Path(given).is_file():
        given = Source(given, {}).whole_text()
    names = re.split(r"[,\n]", given) if isinstance(given, str) else given or ()
    return [name for name in (name.strip("[]\"' \t\r") for name in names) if name]


@dataclass(frozen=True)
class TagSpelling:
    """How one file spells its tags."""

    numbered: Mapping[str, str] | None = None  # the name of each number, if the tags are numbers
    outside: str = "O"
    bare: bool = False  # `PER` in place of `I-PER`
    position_last: bool = False  # `PER-B`
    brackets: bool = False  # these need `brackets_to_tags` first

    @classmethod
    def infer(cls, counts: Counter[str], resolver: SpanResolver, what: str) -> "TagSpelling":
        """Work out the spelling from the count of each tag. `what` names the column in messages."""
        if are_brackets(counts):
            return cls(brackets=True)
        numbered, outside = None, resolver.option("outside_tag")
        names = given_tag_names(resolver)
        if counts and all(map(is_number, counts)):
            if not names:
                resolver.refuse_unread(
                    f"{what} holds numbers, and the file does not say which tags they stand for",
                    "List them in order from 0, as in `tag_names='O,B-PER,I-PER'`.",
                )
                return cls(numbered={})
            if (highest := max(map(int, counts))) >= len(names):
                cause = f"{what} holds the number {highest}, but only {len(names)} tags are named"
                remedy = "Give `tag_names=...` every tag, in order from 0."
                raise InputError.at(resolver.where, None, cause, remedy)
            numbered, counts = {str(i): name for i, name in enumerate(names)}, Counter(names)
        spelt = {tag.upper(): tag for tag in counts}
        if outside not in counts:
            outside = next((spelt[word] for word in ("O", *OUTSIDE_WORDS) if word in spelt), None)
        labelled = {tag for tag in counts if tag not in (outside, "o", "O", "_", "")}
        prefixed = sum(bool(parse_tag(tag)) for tag in labelled)
        position_last = sum(bool(_POSITION_LAST.fullmatch(tag)) for tag in labelled) > max(
            prefixed, len(labelled) // 2
        )
        bare = bool(labelled) and not prefixed and not position_last
        if bare and not outside and not resolver.option("outside_tag") and len(counts) > 1:
            commonest, count = counts.most_common(1)[0]
            if 2 * count > counts.total() >= _MIN_TOKENS_FOR_MAJORITY:
                resolver.refuse_unread(
                    f"{what} has no tag O, and most tokens are tagged {commonest!r}",
                    f"If that means no span, give `outside_tag={commonest!r}`. "
                    "If it is a label, give `outside_tag='O'`.",
                )
                return cls(numbered={})
        return cls(numbered, outside or "O", bare, position_last)

    def respell(self, tag: str | None) -> str | None:
        """Return the tag in the usual spelling, or None for a token that is not annotated."""
        if tag and self.numbered is not None:
            if not self.numbered or (tag.startswith("-") and is_number(tag)):
                return None
            tag = self.numbered.get(tag, tag)
        if tag == self.outside:
            return "O"
        if tag is None or tag == "_":
            return None
        found = _POSITION_LAST.fullmatch(tag) if self.position_last else None
        return f"{found[2]}-{found[1]}" if found else tag
