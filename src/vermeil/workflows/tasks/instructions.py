"""The text that workers read: the question, the instructions, examples and earlier answers."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from vermeil.feedback import log
from vermeil.workflows.tasks.batch import Project, Task, TaskSpans

_PERSON = ("name of a person", "Leave out titles such as Dr, and words such as she.")
_PLACE = ("name of a place", "Countries, towns, rivers and buildings count.")
_ORGANISATION = ("name of an organisation", "Companies, teams, bands and public bodies count.")
# For each common label: what the question calls it, and the default advice on marking it.
_LABEL_DESCRIPTIONS = {
    **dict.fromkeys(("per", "person"), _PERSON),
    **dict.fromkeys(("loc", "location"), _PLACE),
    **dict.fromkeys(("org", "organisation", "organization"), _ORGANISATION),
    "gpe": ("name of a country, state or town", ""),
    "misc": ("other name", "Nationalities, events and works count."),
    "np": ("noun phrase", "Mark the shortest phrases, never one inside another."),
    "vp": ("verb group", "Include helping verbs, but not the object."),
    "disease": ("mention of a disease", "Abbreviations count."),
    "chemical": ("name of a chemical or drug", "Abbreviations count."),
    "gene": ("name of a gene", "Symbols count."),
}

# These patterns find the headings in the user's own instructions, and the labels in a heading.
_HASH_HEADING = re.compile(r"\s*(?P<hashes>[#＃]+)(?P<gap>\s*)(?P<title>[^#＃\s].*)")
_UNDERLINE = re.compile(r"\s*(={2,}|-{2,})\s*")
_DECORATED_HEADING = re.compile(r"\*\*.+\*\*:?|__.+__:?|\[.+\]:?|=+.+=+|.+[:：]")
_MAX_PLAIN_HEADING_LENGTH = 60
_NUMBERING = re.compile(r"^\W*\d+[\d.]*[.)]?\s+")
_TITLE_SEPARATOR = re.compile(r"[:()\[\]=]|\s-+\s|[–—]")
_LABEL_SEPARATOR = re.compile(r"[,/&+|]|\s(?:and|or|vs\.?|versus)\s", re.IGNORECASE)
_FILLER_WORDS = re.compile(r"^(the )?(label |tag )?| (labels?|tags?|entity|entities|names)$")
_SYNONYMS = (
    {"per", "person", "people"},
    {"loc", "location", "place"},
    {"org", "organisation", "organization"},
    {"misc", "miscellaneous"},
)


def task_question(labels: Sequence[str]) -> str:
    if len(labels) > 1:
        return f"Mark every {', '.join(labels[:-1])} and {labels[-1]} in the text."
    known = _LABEL_DESCRIPTIONS.get(labels[0].lower())
    return f"Mark every {known[0] if known else labels[0]} in the text."


def default_instructions(labels: Sequence[str]) -> list[str]:
    """Return the paragraphs that are shown when the user gives no instructions."""
    known = [
        (label, _LABEL_DESCRIPTIONS[label.lower()])
        for label in labels
        if label.lower() in _LABEL_DESCRIPTIONS
    ]
    notes = [f"{label}: {name}. {advice}".strip() for label, (name, advice) in known]
    return [*notes, "Mark each one whole and on its own. The text may have none."]


def split_at_spans(text: str, spans: TaskSpans) -> Iterator[tuple[str, str | None]]:
    """Yield the text as (piece, label or None), skipping spans that overlap an earlier one."""
    position = 0
    for start, end, label in spans:
        if start >= position:
            yield text[position:start], None
            yield text[start:end], label
            position = end
    yield text[position:], None


def _format_spans(text: str, spans: TaskSpans, labels: Sequence[str]) -> str:
    """Return the text with its spans in brackets, for tools that show only plain text."""
    if not spans:
        return f"{text} (none here)"
    return "".join(
        piece if label is None else f"[{piece}]" if len(labels) == 1 else f"[{label}: {piece}]"
        for piece, label in split_at_spans(text, spans)
    )


def distinct_choices(choices: Mapping[str, TaskSpans]) -> dict[str, TaskSpans]:
    """Return each distinct answer to a dispute, under the names of all who gave it."""
    names: dict[TaskSpans, list[str]] = {}
    for name, spans in choices.items():
        names.setdefault(spans, []).append(name)
    return {", ".join(group): spans for spans, group in names.items()}


def format_choices(task: Task, labels: Sequence[str]) -> list[str]:
    choices = distinct_choices(task.choices).items()
    return [f"{names}: {_format_spans(task.text, spans, labels)}" for names, spans in choices]


def format_examples(project: Project) -> list[str]:
    return [f"Example: {_format_spans(e.text, e.marks, project.labels)}" for e in project.examples]


def format_instructions(project: Project) -> str:
    return "\n\n".join([project.question, *project.instructions, *format_examples(project)]) + "\n"


def task_notes(task: Task, project: Project) -> dict[str, str]:
    """Return the fields that doccano and Prodigy show beside a task's text."""
    notes = {
        "question": project.question,
        "before": task.before,
        "after": task.after,
        "answers": "\n".join(format_choices(task, project.labels)),
    }
    return {name: note for name, note in notes.items() if note}


@dataclass
class _Section:
    """A heading and the lines under it. With no `labels`, it is shown for every label."""

    title: str = ""
    level: int = 0
    labels: frozenset[str] = frozenset()
    lines: list[str] = field(default_factory=list)


class Guidelines:
    """The user's own instructions, in which a heading can reserve a section for certain labels.

    As in Markdown, a section lasts until the next heading of the same or a higher level.
    """

    def __init__(self, text: str, labels: Sequence[str]):
        self._labels = list(dict.fromkeys(labels))
        self._sections = [_Section()]
        parents: list[_Section] = []
        for line in self._parse_lines(text.splitlines()):
            if isinstance(line, str):
                self._sections[-1].lines.append(line.rstrip())
                continue
            parents = [parent for parent in parents if parent.level < line.level]
            if not line.labels and parents:
                line.labels = parents[-1].labels
            parents.append(line)
            self._sections.append(line)

    def paragraphs(self, labels: Sequence[str]) -> list[str]:
        """Return the paragraphs that a project with these labels shows."""
        shown = (s for s in self._sections if not s.labels or not s.labels.isdisjoint(labels))
        text = "\n\n".join("\n".join([s.title, "", *s.lines]) for s in shown)
        return [part.strip("\n") for part in re.split(r"\n{2,}", text) if part.strip()]

    def warn_about_sections(self, projects: Sequence[Sequence[str]]) -> None:
        """Warn about the sections that every project shows, and those that none shows."""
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

    def _parse_lines(self, lines: list[str]) -> Iterator[str | _Section]:
        """Yield each line of text as it is, and each heading as a new section."""
        headings = list(map(self._parse_hash_heading, lines))
        # Beside headings such as "# LOC", a line such as "LOC:" is part of the text.
        has_hashes = any(heading and heading.labels for heading in headings)
        is_underlined = False
        for line, heading, following in zip(lines, headings, [*lines[1:], ""], strict=False):
            if is_underlined:
                is_underlined = False
                continue
            title = line.strip()
            if not (heading or has_hashes) and 0 < len(title) <= _MAX_PLAIN_HEADING_LENGTH:
                is_underlined = bool(_UNDERLINE.fullmatch(following))
                if is_underlined or _DECORATED_HEADING.fullmatch(title) or title in self._labels:
                    heading = _Section(title, 1, self._title_labels(title))
            yield heading or line

    def _parse_hash_heading(self, line: str) -> _Section | None:
        if not (parts := _HASH_HEADING.fullmatch(line)):
            return None
        title = parts["title"].rstrip().rstrip("#＃").rstrip()
        labels = self._title_labels(title)
        if not (labels or parts["gap"] or len(parts["hashes"]) > 1):
            if " " in title:
                return None  # This is a sentence that begins with a hashtag.
            title = line.strip()  # A mistyped label or a hashtag keeps its sign.
        return _Section(title, len(parts["hashes"]), labels)

    def _title_labels(self, title: str) -> frozenset[str]:
        """Return the labels in the first part of a title that holds nothing else.

        For example, "Places (LOC, GPE)" gives LOC and GPE.
        """
        title = _NUMBERING.sub("", unicodedata.normalize("NFKC", title))
        parts = [title, *_TITLE_SEPARATOR.split(title)]
        for fuzzy in (False, True):
            for part in parts:
                for names in ([part], _LABEL_SEPARATOR.split(part)):
                    found = [self._matching_labels(name, fuzzy) for name in names if name.strip()]
                    if found and all(found):
                        return frozenset().union(*found)
        return frozenset()

    def _matching_labels(self, name: str, fuzzy: bool) -> set[str]:
        """Return the labels that `name` means. `fuzzy` allows plurals, synonyms and fillers."""
        if name.strip() in self._labels:
            return {name.strip()}
        forms = {_normalise(name)}
        if fuzzy:
            bare = _FILLER_WORDS.sub("", _normalise(name))
            forms = {bare, bare.removesuffix("s")}
            forms = forms.union(*(group for group in _SYNONYMS if group & forms))
        return {label for label in self._labels if _normalise(label) in forms - {""}}


def _normalise(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
