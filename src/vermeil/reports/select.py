"""The report of `vermeil select`, which shows what the budget bought."""

from collections.abc import Sequence

from vermeil.corpus import Corpus, Document, Region
from vermeil.corpus.sampling import sample_rows
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import Group, passages
from vermeil.reports.sentences import document_title
from vermeil.results import percent
from vermeil.workflows.selection import Selected

_MAX_EXAMPLES = 25
_MAX_EXAMPLE_CHARACTERS = 1_500


def write_report(result: Selected, path: PathName) -> None:
    page_of(result).write(path)


def page_of(result: Selected) -> Page:
    budget, units = result.budget, f"{result.unit.title()}s"
    share = percent(result.units / max(result.pool_units, 1))

    def bars(caption: str, counts: dict[str, int]) -> Block:
        series = [charts.Series("", list(counts.values()))]
        return charts.bars(caption, list(counts), series, units, "{:,.0f}") if counts else None

    how = {"For what they teach": result.units - result.at_random, "At random": result.at_random}
    return Page(
        "Selection",
        f"What to annotate next, out of {count_noun(result.pool_units, result.unit)}.",
        [
            blocks.tiles(
                (units, result.units, f"{share}% of the pool"),
                ("Tokens", result.tokens),
                ("Spent", f"{result.spent:,.10g}", f"of {budget.amount:,.10g} ({budget.unit})"),
                (
                    "Tasks",
                    result.tasks,
                    f"with {count_noun(budget.workers, 'worker')} for each question",
                ),
            ),
            *map(blocks.note, result.warnings),
            *blocks.summary(result),
            blocks.columns(
                bars("How they were chosen", how), bars("Asked for each label", result.asked)
            ),
            asked_examples(result.corpus, result.unit),
        ],
        export_conclusion(
            f"The budget buys {count_noun(result.units, result.unit)}, which is {share}% of the text on offer. "
            + (
                "They are a random sample."
                if result.at_random == result.units
                else f"Of these, {result.units - result.at_random:,} were chosen to teach a tagger the most."
            ),
            result.files,
        ),
    )


def export_conclusion(verdict: str, files: Sequence[str]) -> Conclusion:
    """Return the conclusion for a selection, which goes to annotators next."""
    selection = file_or(files[0] if len(files) == 1 else None, "SELECTION")
    options = ("--to", "label-studio", "--label", "NAME", "-o", "batch")
    next_step = "Make tasks for your annotators, with one --label for each label."
    return Conclusion(verdict, next_step, ("tasks", "export", selection, *options))


def asked_examples(selection: Corpus, unit: str) -> Block:
    """Return a section with a random few of the units that a selection asks about."""
    asked = [(doc, region) for doc, own in enumerate(selection.asked) for region in own or ()]
    drawn = sample_rows(len(asked), _MAX_EXAMPLES).tolist()
    groups: list[Group] = []
    for doc, region in (asked[number] for number in drawn):
        text = selection.texts[doc][region.start : region.end]
        if len(text) > _MAX_EXAMPLE_CHARACTERS:
            text = text[:_MAX_EXAMPLE_CHARACTERS] + "…"
        question = Document(text, asked=[Region(labels=region.labels)])
        groups.append((document_title(selection, doc), [[question]]))
    about = f"{len(drawn):,} of {count_noun(len(asked), unit)}, drawn at random."
    return blocks.section("What annotators will see", passages(groups), about=about)
