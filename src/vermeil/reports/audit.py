"""The report of `vermeil audit`, which shows each probable error in context beside its fix."""

from collections import Counter
from collections.abc import Iterable

from vermeil.corpus import Corpus, Document, Span
from vermeil.feedback import count_noun
from vermeil.files.output import PathName
from vermeil.reports import blocks, charts
from vermeil.reports.conclusion import Conclusion, file_or
from vermeil.reports.page import Block, Page
from vermeil.reports.passages import Group, passages
from vermeil.reports.sentences import document_title
from vermeil.workflows.audit import Audit, Finding

_MAX_SHOWN = 200
_LIKELY_SCORE = 0.5


def write_report(result: Audit, path: PathName, answers: PathName | None = None) -> None:
    page_of(result, answers).write(path)


def page_of(result: Audit, answers: PathName | None = None) -> Page:
    """Return the report. `answers` is the file of findings that the user can answer."""
    corpus, findings = result.corpus, result.findings
    shown = [_in_context(corpus, rank, own) for rank, own in enumerate(findings[:_MAX_SHOWN], 1)]
    return Page(
        "Audit",
        f"Probable errors in {corpus.name}, with a suggested fix for each.",
        [
            blocks.tiles(
                ("Spans", len(corpus.spans), f"in {count_noun(len(corpus), 'document')}"),
                ("Suspects", len(findings)),
                (
                    f"Scoring {_LIKELY_SCORE} or more",
                    sum(own.score >= _LIKELY_SCORE for own in findings),
                ),
            ),
            *blocks.summary(result),
            _overview(result) if findings else None,
            blocks.section(
                "The likeliest first",
                passages(shown, corpus.labels, filters=True, joined=False, total=len(findings)),
                about=f"{len(shown):,} of {count_noun(len(findings), 'suspect')}. The dashed spans differ.",
            ),
        ],
        _conclusion(result, answers),
    )


def _conclusion(result: Audit, answers: PathName | None) -> Conclusion:
    corpus, findings = file_or(result.corpus.name, "CORPUS"), result.findings
    limit = "An error that is made consistently cannot be found this way."
    if not findings:
        verdict = f"The audit found nothing that looks wrong. {limit}"
        return Conclusion(verdict, "Train a tagger.", ("train", corpus, "-o", "model"))
    likely = sum(own.score >= _LIKELY_SCORE for own in findings)
    verdict = (
        f"The audit found {count_noun(len(findings), 'place')} that may be wrong, in a corpus of "
        f"{count_noun(len(result.corpus.spans), 'span')}. "
        + (f"Check the first {likely:,} at least. " if likely else "None is a strong suspect. ")
        + limit
    )
    if not str(answers).endswith(".jsonl"):
        command = ("audit", corpus, "-o", "suspects.jsonl")
        return Conclusion(verdict, "Write the findings to a file that you can answer.", command)
    return Conclusion(
        verdict,
        f'Add "spans" to each line of {answers} that you have checked, and apply those answers.',
        ("correct", corpus, "--answers", str(answers), "-o", "corrected.jsonl"),
    )


def _overview(result: Audit) -> Block:
    findings, names = result.findings, [*result.corpus.labels, "no span"]
    kinds = result.kinds
    scores = {kind: [own.score for own in findings if own.kind == kind] for kind in kinds}
    changes = Counter(
        (own.found[0].label if own.found else None, own.suggested and own.suggested.label)
        for own in findings
    )
    labels = [*names[:-1], None]
    counts = [[changes[found, suggested] for suggested in labels] for found in labels]
    series = [charts.Series("", list(kinds.values()))]
    return blocks.columns(
        charts.bars("Suspects by kind", list(kinds), series, "Suspects", "{:,.0f}"),
        blocks.confusion_map("Suggested changes", names, names, counts, "annotated ↓ suggested →"),
        charts.histogram("Scores", scores, "Score", "Suspects"),
    )


def _in_context(corpus: Corpus, rank: int, finding: Finding) -> Group:
    start, end = finding.sentence
    table = corpus.spans[slice(*corpus.spans.doc.searchsorted([finding.doc, finding.doc + 1]))]
    table = table[(table.start < end) & (table.end > start)]
    names = (table.labels[label] for label in table.label.tolist())
    annotated = set(map(Span, table.start.tolist(), table.end.tolist(), names))
    suggested = annotated.difference(finding.found).union(filter(None, [finding.suggested]))

    def answer(name: str, spans: Iterable[Span]) -> Document:
        moved = [Span(max(s.start, start) - start, min(s.end, end) - start, s.label) for s in spans]
        return Document(corpus.texts[finding.doc][start:end], moved, annotator=name)

    name = document_title(corpus, finding.doc)
    title = f"{rank}. {name} · {finding.kind} · score {finding.score:.2f}. {finding.reason}"
    return title, [[answer("annotated", annotated), answer("suggested", suggested)]]
