"""The page of `vermeil silver`: what the silver is worth, and who made it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vermeil.corpus.sampling import sample_rows
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.agree import pair_map
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.merge import disputes_section, label_chart, score_histogram
from vermeil.reports.page import Block, Page
from vermeil.reports.view import build_view
from vermeil.results import percent
from vermeil.scoring import Scores
from vermeil.workflows.silver import Silver
from vermeil.workflows.silver.result import STUDENT, Comparison, ExpectedScores

_EXAMPLE_DOCUMENTS = 3
_GOOD_F1, _FAIR_F1 = 0.85, 0.7


@dataclass(frozen=True)
class SilverFiles:
    """The files of a run, which the suggested command names."""

    raw: Sequence[PathName] = ()
    gold: Sequence[PathName] = ()
    model: PathName | None = None


def write_report(result: Silver, path: PathName, files: SilverFiles | None = None) -> None:
    page_of(result, files).write(path)


def page_of(result: Silver, files: SilverFiles | None = None) -> Page:
    """Return the report: the summary, with charts, disputed sentences and examples."""
    corpus, sample = result.corpus, result.sample.corpus
    sampled = (
        f"This is from a sample of {count_noun(len(sample), 'document')}."
        if len(sample) < len(corpus)
        else ""
    )
    return Page(
        "Silver standard",
        f"{count_noun(len(result.members), 'member')} labelled {count_noun(len(corpus), 'document')}, and "
        f"the {result.method} method merged their spans.",
        [
            _headline(result),
            *map(blocks.note, _notes(result)),
            blocks.section(
                "Summary",
                *blocks.summary(result),
                about="Held-out F1 is measured on gold that the member had not seen.",
            ),
            _quality(result),
            blocks.section(
                "Agreement between members",
                pair_map(result.agreement) if result.agreement else None,
                about=sampled,
            ),
            blocks.section(
                "Spans",
                blocks.columns(label_chart(corpus), score_histogram(result.sample)),
                about=sampled.replace("This is", "The scores are"),
            ),
            disputes_section(result.sample),
            _examples(result),
        ],
        _conclusion(result, files or SilverFiles()),
    )


def _conclusion(result: Silver, files: SilverFiles) -> Conclusion:
    raw = [file_or(name, "RAW") for name in files.raw] or ["RAW"]
    gold = [word for name in files.gold for word in ("--gold", file_or(name, "GOLD"))]
    select = ("select", *raw, *gold, "--budget", "5000", "-o", "to-annotate.jsonl")
    comparison = result.test_comparison or result.estimate
    scores: Scores | ExpectedScores | None = result.test
    if comparison is not None:
        scores = comparison.student if result.shipped == STUDENT else comparison.baseline
    if scores is None:
        verdict = (
            "The model is trained, but nothing here shows how often it is right. That takes "
            "enough annotation of your own text, which no tagger has seen."
        )
        return Conclusion(verdict, "Choose some text to annotate, and give it as gold.", select)
    quality = (
        "good enough for most uses"
        if scores.f1 >= _GOOD_F1
        else "useful, but its output needs checking"
        if scores.f1 >= _FAIR_F1
        else "not yet good enough to rely on"
    )
    verdict = (
        f"The model is {quality}. It {'finds' if result.test else 'should find'} about "
        f"{scores.recall:.0%} of the spans, and about {scores.precision:.0%} of what it marks is "
        f"right (F1 {percent(scores.f1)}). {_effect_of_silver(result, comparison)}"
    ).strip()
    if scores.f1 < _GOOD_F1:
        return Conclusion(verdict, "To improve it, annotate the text that teaches most.", select)
    tag = ("tag", file_or(files.model, "MODEL"), *raw, "--per-span", "-o", "spans.csv")
    return Conclusion(verdict, "Tag your text, and get a table of what it finds.", tag)


def _effect_of_silver(result: Silver, comparison: Comparison | None) -> str:
    if result.shipped != STUDENT:
        return "The silver did not prove to help, so the model learnt from the gold alone."
    if comparison is None:
        return ""
    low, high = comparison.gain.interval
    if low <= 0 <= high:
        return "The silver made no clear difference."
    return f"The silver {'added' if low > 0 else 'cost'} about {abs(100 * comparison.gain.f1):.1f} points of F1."


def _comparisons(result: Silver) -> dict[str, Comparison]:
    both = {"Held-out gold": result.estimate, "Test set": result.test_comparison}
    return {name: comparison for name, comparison in both.items() if comparison}


def _headline(result: Silver) -> Block:
    items: list[tuple[object, ...]] = [("Silver spans", len(result.corpus.spans))]
    for name, own in list(_comparisons(result).items())[-1:]:
        low, high = (f"{100 * edge:+.1f}" for edge in own.gain.interval)
        items += [
            (f"F1 from {result.baseline_name}", percent(own.baseline.f1), f"on the {name.lower()}"),
            ("F1 with silver", percent(own.student.f1), f"on the {name.lower()}"),
            ("Gain", f"{100 * own.gain.f1:+.1f}", f"95% interval {low} to {high}"),
        ]
    if result.test and not result.test_comparison:
        items.append(("F1", percent(result.test.f1), "on the test set"))
    return blocks.tiles(*items)


def _notes(result: Silver) -> list[str]:
    notes = [] if result.shipped == STUDENT else [result.choice]
    notes += [
        f"The member {member.name} has seen the gold, so the gold could not judge it."
        for member in result.members
        if member.has_seen_gold
    ]
    for kind, count in (
        ("gold", result.gold_sentences_in_raw),
        ("test", result.test_sentences_in_raw),
    ):
        if count:
            notes.append(f"The raw text holds {count_noun(count, f'{kind} sentence')}.")
    return notes


def _quality(result: Silver) -> Block:
    comparisons = _comparisons(result)
    if not comparisons:
        return None
    series = []
    for name, scores in (
        ("with silver", [(c.student.f1, *c.student_interval) for c in comparisons.values()]),
        (
            result.baseline_name,
            [(c.baseline.f1, *c.baseline_interval) for c in comparisons.values()],
        ),
    ):
        f1, low, high = 100 * np.array(scores).T
        series.append(charts.Series(name, f1, low=low, high=high))
    where, last = list(comparisons.items())[-1]
    baseline, student = (
        s.held_out if isinstance(s, ExpectedScores) else s for s in (last.baseline, last.student)
    )
    caption = f"F1 on the {where.lower()}"
    if isinstance(last.student, ExpectedScores):
        caption += ", of the fold models and before correction"
    rows = []
    for label in [*student.gold_spans.label_counts(), None]:
        before, after = (s if label is None else s.labels[label] for s in (baseline, student))
        gain = f"{100 * (after.f1 - before.f1):+.1f}"
        rows.append([label or "Overall", after.gold, percent(before.f1), percent(after.f1), gain])
    header = ["Label", "Spans", result.baseline_name.capitalize(), "With silver", "Gain"]
    return blocks.section(
        "Quality",
        blocks.columns(
            charts.bars("F1, with 95% intervals", list(comparisons), series, "F1"),
            blocks.table(header, rows, caption=caption, total=True),
        ),
    )


def _examples(result: Silver) -> Block:
    corpus = result.corpus
    docs = np.unique(corpus.spans.doc)
    drawn = corpus[sample_rows(docs, _EXAMPLE_DOCUMENTS)]
    return blocks.section(
        "Examples",
        build_view([drawn], _EXAMPLE_DOCUMENTS).highlighted(
            filters=False, labels=result.sample.labels
        ),
        about="These are random documents of the silver. Point at a span for its score and voters.",
    )
