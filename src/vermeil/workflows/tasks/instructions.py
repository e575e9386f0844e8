"""What workers are told."""

from collections.abc import Iterator, Mapping, Sequence

from vermeil.workflows.tasks.batch import Marks, Project, Task

_PERSON = ("name of a person", "Leave out titles such as Dr, and words such as she.")
_PLACE = ("name of a place", "Countries, towns, rivers and buildings count.")
_ORGANISATION = ("name of an organisation", "Companies, teams, bands and public bodies count.")
_KNOWN = {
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


def question_for(labels: Sequence[str]) -> str:
    if len(labels) > 1:
        return f"Mark every {', '.join(labels[:-1])} and {labels[-1]} in the text."
    known = _KNOWN.get(labels[0].lower())
    return f"Mark every {known[0] if known else labels[0]} in the text."


def default_instructions(labels: Sequence[str]) -> list[str]:
    known = [(label, _KNOWN[label.lower()]) for label in labels if label.lower() in _KNOWN]
    notes = [f"{label}: {name}. {advice}".strip() for label, (name, advice) in known]
    return [*notes, "Mark each one whole and on its own. The text may have none."]


def pieces(text: str, marks: Marks) -> Iterator[tuple[str, str | None]]:
    """The text as (piece, label or None). A mark that overlaps an earlier one is passed over."""
    at = 0
    for start, end, label in marks:
        if start >= at:
            yield text[at:start], None
            yield text[start:end], label
            at = end
    yield text[at:], None


def _bracketed(text: str, marks: Marks, labels: Sequence[str]) -> str:
    """The text with its marks written in, for tools that show only plain text."""
    if not marks:
        return f"{text} (none here)"
    return "".join(
        piece if label is None else f"[{piece}]" if len(labels) == 1 else f"[{label}: {piece}]"
        for piece, label in pieces(text, marks)
    )


def distinct_choices(choices: Mapping[str, Marks]) -> dict[str, Marks]:
    """Each answer once, under the names of all who gave it."""
    names: dict[Marks, list[str]] = {}
    for name, marks in choices.items():
        names.setdefault(marks, []).append(name)
    return {", ".join(own): marks for marks, own in names.items()}


def choices_in_words(task: Task, labels: Sequence[str]) -> list[str]:
    choices = distinct_choices(task.choices).items()
    return [f"{names}: {_bracketed(task.text, marks, labels)}" for names, marks in choices]


def examples_in_words(project: Project) -> list[str]:
    return [f"Example: {_bracketed(e.text, e.marks, project.labels)}" for e in project.examples]


def in_plain_text(project: Project) -> str:
    return (
        "\n\n".join([project.question, *project.instructions, *examples_in_words(project)]) + "\n"
    )


def notes_on(task: Task, project: Project) -> dict[str, str]:
    """For tools that show a few fields beside the text."""
    notes = {
        "question": project.question,
        "before": task.before,
        "after": task.after,
        "answers": "\n".join(choices_in_words(task, project.labels)),
    }
    return {name: note for name, note in notes.items() if note}
