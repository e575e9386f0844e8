"""The page of `vermeil merge`, and the parts of it that the page of `silver` borrows."""

from collections.abc import Sequence

import numpy as np

from vermeil.corpus import Corpus, Document, Region
from vermeil.corpus.table import NO_LABEL
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.merging import AnnotatorRating, Merged
from vermeil.merging.disputes import Dispute, count_disputes
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import HOW_TO_READ, MAX_RANKED, Passage, passages
from vermeil.reports.sentences import document_title
from vermeil.results import percent

_MAX_INFERRED, _CONTEXT_CHARACTERS = 100, 40
_MAX_BARS = 10
_MAX_CHARTED_LABELS = 15


def write_report(result: Merged, path: PathName, files: Sequence[PathName] = ()) -> None:
    page_of(result, files).write(path)


def page_of(result: Merged, files: Sequence[PathName] = ()) -> Page:
    """Return the report. `files` are the inputs, which the suggested command names."""
    corpus, annotators = result.corpus, result.annotators
    flattened = f"Flattened {count_noun(result.verdict.flattened, 'nested or overlapping span')}."
    return Page(
        "Merge",
        f"{count_noun(len(annotators), 'annotator')}, merged by the {result.method} method.",
        [
            blocks.tiles(
                ("Documents", len(corpus)),
                ("Spans kept", len(corpus.spans), f"of {len(result.candidates):,} considered"),
                (
                    "Annotators",
                    len(annotators),
                    count_noun(sum(a.spammer for a in annotators), "spammer"),
                ),
            ),
            blocks.note(flattened if result.verdict.flattened else ""),
            *blocks.summary(result),
            blocks.section(
                "Annotators",
                _quality_chart(annotators),
                blocks.folded("By label", _label_table(annotators)),
                about="Precision and recall are estimated from agreement, and from any gold.",
            ),
            blocks.section("Spans", blocks.columns(label_chart(corpus), score_histogram(result))),
            _inferred_section(result),
            disputes_section(result, "The command at the top writes all of them to a file."),
        ],
        _conclusion(result, files),
    )


def _conclusion(result: Merged, files: Sequence[PathName]) -> Conclusion:
    disputed = count_disputes(result.judgments, result.verdict)
    verdict = (
        f"The answers of {count_noun(len(result.annotators), 'annotator')} were merged into "
        f"{count_noun(len(result.corpus.spans), 'span')}. "
    )
    if not disputed:
        verdict += "No disagreement is left for an expert to settle."
        return Conclusion(
            verdict, "Train a tagger on the result.", ("train", "MERGED", "-o", "model")
        )
    verdict += (
        f"They disagree in {count_noun(disputed, 'sentence')}, where the result may be wrong."
    )
    if spammers := sum(own.spammer for own in result.annotators):
        verdict += f" The answers of {spammers:,} of them look like guesses."
    inputs = [file_or(name, "FILE") for name in files] or ["FILES"]
    options = ("--disputes", "disputes.jsonl", "--most-disputes", str(disputed))
    next_step = (
        "Write out the disputed sentences, the worst first, for an expert to settle. "
        "Add the other options that you gave."
    )
    return Conclusion(verdict, next_step, ("merge", *inputs, *options, "-o", "merged-again.jsonl"))


def _quality_chart(annotators: list[AnnotatorRating]) -> Block:
    annotators = [annotator for annotator in annotators if not annotator.withheld]
    if not annotators:
        return None
    precision, recall = (
        100 * np.array([(a.precision, a.recall) for a in annotators]).reshape(-1, 2).T
    )
    if len(annotators) <= _MAX_BARS:
        series = [charts.Series("Precision", precision), charts.Series("Recall", recall)]
        return charts.bars("Estimated quality", [a.name for a in annotators], series, "%")
    spam = np.array([a.spammer for a in annotators])
    groups = {"annotator": ~spam, "spammer": spam}
    series = [
        charts.Series(name, precision[own], recall[own])
        for name, own in groups.items()
        if own.any()
    ]
    return charts.scatter("Estimated quality of each annotator", series, "Recall", "Precision")


def _label_table(annotators: list[AnnotatorRating]) -> Block:
    return blocks.table(
        ["Annotator", "Label", "Spans", "Precision", "Recall"],
        (
            [annotator.name, label, own.spans, percent(own.precision), percent(own.recall)]
            for annotator in annotators
            for label, own in annotator.labels.items()
        ),
        left=2,
    )


def label_chart(corpus: Corpus) -> Block:
    """Return a bar chart of the number of spans of each label."""
    counts = corpus.spans.label_counts()
    names = sorted(counts, key=lambda name: -counts[name])[:_MAX_CHARTED_LABELS]
    which = "" if len(names) == len(counts) else f" (the {len(names)} commonest of {len(counts)})"
    series = [charts.Series("", [counts[name] for name in names])]
    return (
        charts.bars(f"Spans by label{which}", names, series, "Spans", "{:,.0f}") if names else None
    )


def score_histogram(result: Merged, caption: str = "Scores of the candidate spans") -> Block:
    """Return a histogram of the scores of the kept and the rejected candidates."""
    if not len(result.candidates):
        return None
    scores = {"kept": result.corpus.spans.score, "rejected": result.rejected.score}
    return charts.histogram(caption, scores, "Score", "Spans")


def _inferred_section(result: Merged) -> Block:
    spans = result.inferred
    if not len(spans):
        return None
    shown = spans[np.argsort(spans.score, kind="stable")[:_MAX_INFERRED]]
    documents, rows = result.corpus[shown.doc], []
    for row, text in enumerate(documents.texts):
        start, end = int(shown.start[row]), int(shown.end[row])
        context = text[max(start - _CONTEXT_CHARACTERS, 0) : end + _CONTEXT_CHARACTERS]
        label = shown.labels[shown.label[row]]
        rows.append(
            [
                document_title(documents, row),
                text[start:end],
                label,
                context,
                f"{shown.score[row]:.2f}",
            ]
        )
    return blocks.section(
        "The model's own spans",
        blocks.table(["Document", "Span", "Label", "Context", "Score"], rows, left=4),
        about=f"No annotator marked these. {len(shown):,} of {len(spans):,}, the least sure first.",
    )


def disputes_section(result: Merged, where_the_rest_is: str = "") -> Block:
    """Return the most disputed sentences, with every annotator's answer."""
    documents, total = result.judgments.documents, count_disputes(result.judgments, result.verdict)
    groups = [
        (
            f"{document_title(documents, dispute.doc)} · {dispute.doubt:.2f} expected errors",
            [_answers(result, dispute)],
        )
        for dispute in result.disputes(MAX_RANKED)
    ]
    held = (
        f"This page holds {len(groups):,} of them. {where_the_rest_is} "
        if len(groups) < total
        else ""
    )
    return blocks.section(
        "The most disputed sentences",
        passages(groups, result.judgments.labels, filters=True, total=total),
        about=f"There is a dispute in {count_noun(total, 'sentence')}, and those with the most "
        f"expected errors come first. {held}{HOW_TO_READ}",
    )


def _answers(result: Merged, dispute: Dispute) -> Passage:
    judgments, length = result.judgments, len(dispute.text)
    start = int(judgments.documents.base[dispute.doc]) + dispute.start
    asked = judgments.asked[
        (judgments.asked.start < start + length) & (judgments.asked.end > start)
    ]
    regions: dict[str, list[Region]] = {}
    columns = (
        asked.annotator,
        (asked.start - start).clip(0),
        (asked.end - start).clip(max=length),
        asked.label,
    )
    for annotator, first, last, label in zip(*(column.tolist() for column in columns), strict=True):
        labels = None if label == NO_LABEL else [judgments.labels[label]]
        regions.setdefault(judgments.annotators[annotator], []).append(Region(first, last, labels))
    everyone = [region for own in regions.values() for region in own]
    return [
        Document(dispute.text, dispute.merged, annotator="merged", asked=everyone),
        *(
            Document(dispute.text, spans, annotator=name, asked=regions.get(name))
            for name, spans in dispute.answers.items()
        ),
    ]
