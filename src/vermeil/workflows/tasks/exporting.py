"""Builds a batch of tasks from a selection, a file of disputes or any other text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from random import Random

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import LabelSpellings
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS, Conventions
from vermeil.corpus.segmentation.segmenter import learn_conventions, learn_sentence_conventions
from vermeil.digests import bytes_digest
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.settings.tasks import BUDGET_NEEDS_PRICE, ExportSettings
from vermeil.taggers import Tagger
from vermeil.workflows import costing
from vermeil.workflows.tasks.batch import (
    Project,
    Task,
    TaskBatch,
    json_line,
    safe_file_names,
    spans_within,
)
from vermeil.workflows.tasks.check_questions import GoldQuestions, corrupt_suggestions
from vermeil.workflows.tasks.instructions import Guidelines, default_instructions, task_question
from vermeil.workflows.tasks.passages import DISPUTES_FIELD, ExportInput, spans_by_task

TasksByLabels = dict[tuple[str, ...], list[Task]]  # Each entry becomes a project.


def build_batch(
    corpus: Corpus,
    gold: Corpus,
    settings: ExportSettings,
    instructions: str | None,
    model: Tagger | None,
) -> tuple[TaskBatch, int]:
    """Build the batch. Also count the tasks that it would have had without pre-empting.

    The gold gives examples and check questions, and `model` pre-annotates the tasks.
    """
    if not len(corpus):
        remedy = "If it is a list of disputes, there is nothing to settle."
        raise InputError.at(corpus.name, None, "there is no text in it", remedy)
    settings = _apply_recorded_budget(settings, corpus)
    source = ExportInput(corpus, settings.documents, learn_sentence_conventions(gold))
    is_adjudication = bool(source.disputes)
    if is_adjudication and (settings.documents or model or settings.checks):
        raise UsageError(
            "Disputes are exported as they are. Leave out `documents=True`, `model=...` and "
            "`checks=...`."
        )
    disputed = source.dispute_tasks()
    labels = _choose_labels(source, disputed, gold, settings, model)
    if is_adjudication:
        groups = _group_disputes(source, disputed, labels)
    else:
        label_sets = [tuple(labels)] if settings.all_labels else [(label,) for label in labels]
        groups = {label_set: source.tasks_for_labels(label_set) for label_set in label_sets}
        _add_suggestions(groups, source, model, settings.keep_spans)
    groups = {label_set: tasks for label_set, tasks in groups.items() if tasks}
    if not groups:
        cause = f"there is nothing to ask about {', '.join(labels)}"
        remedy = 'Check `labels=...` against the "asked" field of the file.'
        raise InputError.at(corpus.name, None, cause, remedy)

    # Seeding with the texts too keeps a worker who knows the seed from finding the checks.
    random = Random(json_line([settings.seed, source.documents.texts, gold.texts]))
    wanted = list(chain(*groups.values()))
    workers = settings.workers or (1 if is_adjudication else costing.DEFAULT_WORKERS)
    _assign_workers(wanted, workers, settings.overlap, random)
    check_share = costing.DEFAULT_CHECKS if settings.checks is None else settings.checks
    if is_adjudication or not len(gold):
        check_share = 0
    unfiltered = 0 if is_adjudication else len(groups) * source.unfiltered_size(wanted)
    groups = _cut_to_budget(groups, disputed, settings, check_share)
    unfiltered = unfiltered * sum(map(len, groups.values())) // len(wanted)

    conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
    questions = GoldQuestions(gold, settings.documents, conventions)
    # Every example is chosen first, so that none is a check question in another project.
    examples = {
        label_set: questions.examples(label_set) if len(gold) else [] for label_set in groups
    }
    folders = (
        safe_file_names(["+".join(label_set) for label_set in groups]) if len(groups) > 1 else [""]
    )
    guidelines = None
    if instructions is not None:
        guidelines = Guidelines(instructions, [*labels, *gold.labels])
        guidelines.warn_about_sections(list(groups))
    projects = [
        Project(
            folder,
            label_set,
            task_question(label_set),
            guidelines.paragraphs(label_set) if guidelines else default_instructions(label_set),
            examples[label_set],
            _add_checks(
                tasks, label_set, questions, check_share, model, settings.keep_spans, random
            ),
            is_adjudication,
        )
        for folder, (label_set, tasks) in zip(folders, groups.items(), strict=True)
    ]
    return _assemble_batch(projects, source.documents, conventions, settings), unfiltered


def _assemble_batch(
    projects: list[Project], documents: Corpus, conventions: Conventions, settings: ExportSettings
) -> TaskBatch:
    """Drop the documents that have no task, and give the batch its id and the tasks their keys."""
    tasks = [task for project in projects for task in project.tasks]
    used = sorted({task.doc for task in tasks if task.doc is not None})
    new_index: dict[int | None, int] = {doc: index for index, doc in enumerate(used)}
    for task in tasks:
        task.doc = new_index.get(task.doc)
    documents, tool = documents[np.array(used)], settings.to.lower()
    # The letter stops a spreadsheet from reading the id as a number.
    batch_id = "b" + bytes_digest(json_line([tool, documents.ids, projects]))[:9]
    for number, task in enumerate(tasks, 1):
        task.key = f"{batch_id}-{number}"
    return TaskBatch(
        batch_id, tool, projects, documents, conventions, settings.price, budget=settings.budget
    )


def _apply_recorded_budget(settings: ExportSettings, corpus: Corpus) -> ExportSettings:
    """Fill in the options that were not given from the budget that `select` recorded."""
    # A budget in a file of disputes belongs to the round that has already been paid for.
    is_disputes = any(fields and DISPUTES_FIELD in fields for fields in corpus.extras)
    if not is_disputes and (recorded := costing.read_budget(corpus)):
        settings = replace(
            settings,
            budget=recorded.amount if settings.budget is None else settings.budget,
            price=recorded.price if settings.price is None else settings.price,
            workers=settings.workers or recorded.workers,
            documents=settings.documents or recorded.whole_documents,
        )
    if settings.budget is not None and settings.price is None:
        raise UsageError(BUDGET_NEEDS_PRICE)
    return settings


def _cut_to_budget(
    groups: TasksByLabels, disputed: list[Task], settings: ExportSettings, check_share: float
) -> TasksByLabels:
    """Keep the tasks of as many passages as the first round can pay for.

    Among disputes, the most uncertain are kept. Other passages are kept at random, so that a
    random sample stays random.
    """
    if settings.budget is None or not settings.price:
        return groups
    asked = set(map(_position, chain(*groups.values())))
    positions = [position for position in map(_position, disputed) if position in asked]
    positions = positions or Random(settings.seed).sample(sorted(asked), len(asked))

    def first_passages(count: int) -> TasksByLabels:
        kept = set(positions[:count])
        parts = {
            label_set: [t for t in tasks if _position(t) in kept]
            for label_set, tasks in groups.items()
        }
        return {label_set: tasks for label_set, tasks in parts.items() if tasks}

    def judgments(count: int) -> int:
        projects = first_passages(count).values()
        workers = [task.workers for task in chain(*projects)]
        checks = costing.check_question_judgments(map(len, projects), max(workers), check_share)
        return sum(workers) + checks

    limit = costing.first_round_limit(settings.budget, settings.price)
    count = costing.largest_count_within(limit, len(positions), judgments)
    if not count:
        raise UsageError(
            f"A budget of {settings.budget:,.10g} is too small: one passage takes "
            f"{count_noun(judgments(1), 'judgment')} at {settings.price:g}, and "
            f"{costing.FOLLOW_UP_SHARE:.0%} is held back for follow-ups. Raise `budget=...`."
        )
    if count < len(positions):
        log.warning(
            f"The budget of {settings.budget:,.10g} pays for {count:,} of the {len(positions):,} "
            f"passages, so only {'the most uncertain' if disputed else 'a random'} {count:,} became "
            "tasks. For more, raise `budget=...`, lower `workers=...` or use `all_labels=True`."
        )
    return first_passages(count)


def _choose_labels(
    source: ExportInput,
    disputed: list[Task],
    gold: Corpus,
    settings: ExportSettings,
    model: Tagger | None,
) -> list[str]:
    """Return the labels that the user named or else all that the input, gold and model have."""
    named = set(source.regions.label_counts())
    known = {*gold.labels, *source.spans.label_counts(), *(model.labels if model else ())}
    known |= {span.label for task in disputed for span in chain(*task.choices.values())}
    if not settings.labels:
        if not named | known:
            raise UsageError(f'{source.name} names no labels. Give them, as in `labels=["PER"]`.')
        return sorted(named | known)
    given = [settings.labels] if isinstance(settings.labels, str) else settings.labels
    labels = list(map(LabelSpellings([*sorted(named), *sorted(known)]).of, given))
    for label in labels:
        if not label or not label.isprintable():
            raise UsageError(f"{label!r} cannot be a label. Use printable characters.")
        if known | named and label not in known | named:
            others = ", ".join(sorted(known | named))
            log.warning(f"The label {label!r} is new. The input and the gold have: {others}.")
    return list(dict.fromkeys(labels))


def _group_disputes(source: ExportInput, disputed: list[Task], labels: list[str]) -> TasksByLabels:
    """Group disputes by the labels that their annotators were asked, and ask only about those."""
    groups: TasksByLabels = {}
    for task in disputed:
        asked = source.asked_labels(task)
        if label_set := tuple(label for label in labels if asked is None or label in asked):
            size = len(task.text)
            task.suggested = spans_within(task.suggested, 0, size, label_set)
            task.choices = {n: spans_within(m, 0, size, label_set) for n, m in task.choices.items()}
            groups.setdefault(label_set, []).append(task)
    return groups


def _add_suggestions(
    groups: TasksByLabels, source: ExportInput, model: Tagger | None, keep_spans: bool
) -> None:
    """Pre-annotate the tasks with the model's spans or, with `keep_spans`, with the input's."""
    if model is None and not keep_spans:
        if len(source.spans):
            log.info(f"The spans in {source.name} are hidden. `keep_spans=True` shows them.")
        return
    spans = source.spans if model is None else model.tag(source.documents).spans
    for labels, tasks in groups.items():
        flat = spans[spans.label_indices(labels) >= 0].flattened()
        for task, suggested in zip(tasks, spans_by_task(tasks, flat, labels), strict=True):
            task.suggested = suggested


def _assign_workers(tasks: list[Task], workers: int, overlap: float, random: Random) -> None:
    """Give a random share of the passages to `workers` people, and the others to one.

    All the tasks of a passage get the same number of workers, whatever their label.
    """
    positions = list(dict.fromkeys(map(_position, tasks)))
    overlapping = set(random.sample(positions, costing.round_up_share(len(positions), overlap)))
    for task in tasks:
        task.workers = workers if _position(task) in overlapping else 1


def _position(task: Task) -> tuple[int | None, int]:
    return task.doc, task.start


def _add_checks(
    tasks: list[Task],
    labels: Sequence[str],
    gold: GoldQuestions,
    share: float,
    model: Tagger | None,
    keep_spans: bool,
    random: Random,
) -> list[Task]:
    """Return the tasks with check questions shuffled in, pre-annotated if the tasks are."""
    wanted = costing.round_up_share(len(tasks), share)
    checks = gold.checks(labels, wanted, tasks, random) if wanted else []
    if len(checks) < wanted:
        log.warning(
            f"The gold has only {count_noun(len(checks), 'check question')} for "
            f"{', '.join(labels)}, of the {wanted:,} wanted."
        )
    if not checks:
        return tasks
    if model is not None or keep_spans:
        for check in checks:
            found = model(check.text) if model else check.truth or ()
            check.suggested = spans_within(found, 0, len(check.text), labels)
        corrupt_suggestions(checks, gold.conventions, random)
    return random.sample([*tasks, *checks], len(tasks) + len(checks))
