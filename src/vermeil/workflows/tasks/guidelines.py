"""The user's own instructions, in which a heading can reserve a section for certain labels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vermeil.feedback import log

_HASH_HEADING = re.compile(r"\s*(?P<hashes>[#＃]+)(?P<gap>\s*)(?P<title>[^#＃\s].*)")
_UNDERLINE = re.compile(r"\s*(={2,}|-{2,})\s*")
_DECORATED = re.compile(r"\*\*.+\*\*:?|__.+__:?|\[.+\]:?|=+.+=+|.+[:：]")
_LONGEST_PLAIN_HEADING = 60
_NUMBERING = re.compile(r"^\W*\d+[\d.]*[.)]?\s+")
_TITLE_PARTS = re.compile(r"[:()\[\]=]|\s-+\s|[–—]")
_BETWEEN_LABELS = re.compile(r"[,/&+|]|\s(?:and|or|vs\.?|versus)\s", re.IGNORECASE)
_AROUND_LABEL = re.compile(r"^(the )?(label |tag )?| (labels?|tags?|entity|entities|names)$")
_SYNONYMS = (
    {"per", "person", "people"},
    {"loc", "location", "place"},
    {"org", "organisation", "organization"},
    {"misc", "miscellaneous"},
)


@dataclass
class _Section:
    title: str = ""
    level: int = 0
    labels: frozenset[str] = frozenset()  # empty if it is for every label
    lines: list[str] = field(default_factory=list)


class Guidelines:
    """A section lasts until the next heading of its level or above, as in Markdown."""

    def __init__(self, text: str, labels: Sequence[str]):
        self._labels = list(dict.fromkeys(labels))
        self._sections = [_Section()]
        parents: list[_Section] = []
        for line in self._parsed(text.splitlines()):
            if isinstance(line, str):
                self._sections[-1].lines.append(line.rstrip())
                continue
            parents = [parent for parent in parents if parent.level < line.level]
            if not line.labels and parents:
                line.labels = parents[-1].labels
            parents.append(line)
            self._sections.append(line)

    def paragraphs_for(self, labels: Sequence[str]) -> list[str]:
        shown = (s for s in self._sections if not s.labels or not s.labels.isdisjoint(labels))
        text = "\n\n".join("\n".join([s.title, "", *s.lines]) for s in shown)
        return [part.strip("\n") for part in re.split(r"\n{2,}", text) if part.strip()]

    def report(self, projects: Sequence[Sequence[str]]) -> None:
        """Say which sections every project shows, and which none does."""
        asked = {label for labels in projects for label in labels}
        headed = self._sections[1:]
        general = [repr(section.title) for section in headed if not section.labels]
        if general and len(projects) > 1:
            log.warning(
                f"These headings of the instructions name no label, so their sections are shown "
                f"with every label: {', '.join(general)}. The labels are {', '.join(self._labels)}."
            )
        if unused := [repr(s.title) for s in headed if s.labels and s.labels.isdisjoint(asked)]:
            log.warning(
                "These sections of the instructions are left out, because no task asks about "
                f"their labels: {', '.join(unused)}."
            )

    def _parsed(self, lines: list[str]) -> Iterator[str | _Section]:
        """Each line, or the section that it opens."""
        headings = list(map(self._hash_heading, lines))
        # Beside headings such as "# LOC", a line such as "LOC:" is part of the text.
        has_hashes = any(heading and heading.labels for heading in headings)
        is_underlined = False
        for line, heading, following in zip(lines, headings, [*lines[1:], ""], strict=False):
            if is_underlined:
                is_underlined = False
                continue
            title = line.strip()
            if not (heading or has_hashes) and 0 < len(title) <= _LONGEST_PLAIN_HEADING:
                is_underlined = bool(_UNDERLINE.fullmatch(following))
                if is_underlined or _DECORATED.fullmatch(title) or title in self._labels:
                    heading = _Section(title, 1, self._labels_in(title))
            yield heading or line

    def _hash_heading(self, line: str) -> _Section | None:
        if not (parts := _HASH_HEADING.fullmatch(line)):
            return None
        title = parts["title"].rstrip().rstrip("#＃").rstrip()
        labels = self._labels_in(title)
        if not (labels or parts["gap"] or len(parts["hashes"]) > 1):
            if " " in title:
                return None  # a sentence that begins with a hashtag
            title = line.strip()  # a mistyped label or a hashtag, which must keep its sign
        return _Section(title, len(parts["hashes"]), labels)

    def _labels_in(self, title: str) -> frozenset[str]:
        """From the first part of the title that holds only labels, as in "Places (LOC, GPE)"."""
        title = _NUMBERING.sub("", unicodedata.normalize("NFKC", title))
        parts = [title, *_TITLE_PARTS.split(title)]
        for loosely in (False, True):
            for part in parts:
                for names in ([part], _BETWEEN_LABELS.split(part)):
                    found = [self._labels_named(name, loosely) for name in names if name.strip()]
                    if found and all(found):
                        return frozenset().union(*found)
        return frozenset()

    def _labels_named(self, name: str, loosely: bool) -> set[str]:
        """`loosely` also accepts plurals, synonyms and words such as "the" and "label"."""
        if name.strip() in self._labels:
            return {name.strip()}
        forms = {_normalised(name)}
        if loosely:
            bare = _AROUND_LABEL.sub("", _normalised(name))
            forms = {bare, bare.removesuffix("s")}
            forms = forms.union(*(group for group in _SYNONYMS if group & forms))
        return {label for label in self._labels if _normalised(label) in forms - {""}}


def _normalised(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
