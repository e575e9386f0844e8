"""`silver`: raw text and a little gold in; a silver corpus, a fast model and a report out."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import sample_prefixes
from vermeil.errors import InputError, UsageError
from vermeil.execution import stream
from vermeil.feedback import count_noun, log
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.io.corpora import (
    Inputs,
    as_list,
    check_output,
    make_rereadable,
    open_inputs,
    path_inputs,
    read,
    read_together,
    write,
    write_batches,
)
from vermeil.io.reading import read_sources
from vermeil.members import Member, fingerprint, learns, member_from
from vermeil.members.store import corpus_digest
from vermeil.members.taggers import TaggerMember
from vermeil.merging.methods import get_method
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.silver import DEFAULT_COMMITTEE, SilverSettings
from vermeil.taggers import storage
from vermeil.workflows.silver import Silver, SilverLabeller, make_silver
from vermeil.workflows.silver.overlap import SilverInputs
from vermeil.workflows.silver.student import MAX_STUDENT_CHARACTERS
from vermeil.workflows.silver.whole_corpus import whole_corpus

_SILVER, _SHARDS, _MODEL, _REPORT = "silver.jsonl", "silver", "model", "report.html"
_CORPUS, _STORE, _TEACHER = "corpus.jsonl", "members", "teacher"
_MIN_SAMPLED_FILES = 12  # With shards, the sample comes from this many files if there are as many.


@takes_settings(SilverSettings)
@writes_from("raw")
def silver(
    raw: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    source: Inputs | None = None,
    test: Inputs | None = None,
    settings: SilverSettings,
    **reading: Unpack[ReadOptions],
) -> Silver:
    """Label raw text with a committee, and train one fast model on the gold and that silver.

    Args:
        raw: The text to label.
        output: The folder for `silver.jsonl`, `corpus.jsonl` (gold and silver together), `model/`,
            `report.html`, the stored work of slow members and, with an encoder, `teacher/`.
            With None, nothing is written.
        gold: Annotation from the raw text's own domain.
        source: Annotation from another domain.
        test: Gold to score the model on. It gets no silver.

    Returns:
        The silver `corpus`, the `model`, its `estimate` and a summary of the `members`.

    Example:
        >>> result = vermeil.silver("raw.jsonl", "out", gold="gold.conll")
        >>> spans = result.model("Ada left Leeds.")
    """
    shards, seed = settings.writes_shards, settings.seed
    if shards and output is None:
        raise UsageError("Shards need a folder. Give `output=...`.")
    raw, annotated = make_rereadable(raw, reading), [as_list(own) for own in (gold, source, test)]
    get_method(settings.method, settings.threshold)
    given = settings.members
    specs = [given] if isinstance(given, str) else list(given or [DEFAULT_COMMITTEE])
    members = [
        spec if spec == DEFAULT_COMMITTEE else member_from(spec, seed=seed, reading=reading)
        for spec in specs
    ]
    for member in members:
        if settings.device and isinstance(member, TaggerMember):
            member.tagger.use_device(settings.device)
    if settings.encoder and not (annotated[0] or annotated[1]):
        raise UsageError("The encoder has nothing to learn from. Give `gold=...` or `source=...`.")
    has_learner = any(isinstance(member, str) or learns(member) for member in members)
    if has_learner and not (annotated[0] or annotated[1]):
        raise UsageError(
            "The committee has nothing to learn from. Give `gold=...` or `source=...`, or name "
            'only ready-made members, such as `members="gazetteer:FILE"`.'
        )
    folder = None if output is None else Path(output)
    if folder:
        _check_folder(folder, [raw, *annotated], specs, settings.encoder)

    corpora = list(map(_annotated_documents, read_together(annotated, reading), annotated))
    text = _read_sample(raw, reading, seed) if shards else read(raw, **reading)
    inputs = SilverInputs.prepare(text, *corpora)
    result, committee = make_silver(inputs, members, settings, folder and folder / _STORE)
    if folder is None:
        return result
    from vermeil.reports.silver import SilverFiles, write_report

    def describe_run() -> list[object]:
        """Return everything that the shards depend on, so that unchanged ones are reused."""
        return [
            [corpus_digest(corpus) for corpus in (text, *corpora)],
            [(voter.name, fingerprint(voter.member)) for voter in committee.voters],
            [spec for spec in specs if isinstance(spec, str)],
            [repr(settings.threshold), settings.method, settings.span_kind, settings.trim, seed],
            settings.vectors and storage.tagger_state(result.model),
        ]

    storage.save(result.model, folder / _MODEL)
    if result.teacher:
        storage.save(result.teacher.model, folder / _TEACHER)
    if shards:
        written = stream(
            raw,
            SilverLabeller(committee.for_streaming(), inputs.overlap),
            f"{folder / _SHARDS}/",
            reading,
            {},
            title="Labelling",
            jobs=settings.jobs,
            scheduler=settings.scheduler,
            fingerprint=describe_run if _all_identified(specs, members) else None,
        )
        log.info(str(written))
    else:
        write(result.corpus, folder / _SILVER)
        conventions = inputs.overlap.conventions
        whole = whole_corpus(text, result.corpus, corpora[0], result.model, conventions)
        write_batches(whole, folder / _CORPUS, {})
    names = [_SHARDS] if shards else [_SILVER, _CORPUS]
    names += [_MODEL, _TEACHER] if result.teacher else [_MODEL]
    for name in (_SHARDS, _SILVER, _CORPUS, _TEACHER):
        if name not in names and (folder / name).exists():
            log.warning(f"{folder / name} is from an earlier run, and does not go with this model.")
    files = SilverFiles(path_inputs(raw), path_inputs(annotated[0]), folder / _MODEL)
    write_report(result, folder / _REPORT, files)
    log.info(f"Wrote {', '.join(str(folder / name) for name in names)} and {folder / _REPORT}.")
    return result


def _check_folder(
    folder: Path, inputs: Sequence[Inputs], specs: Sequence[object], encoder: str | None
) -> None:
    """Refuse, before any work is done, a folder whose files would replace an input."""
    if folder.exists() and not folder.is_dir():
        raise InputError.at(folder, None, "this is a file", "Name a folder for the output.")
    member_files = [
        spec.partition(":")[2]
        for spec in specs
        if isinstance(spec, str) and spec.startswith(("file", "model"))
    ]
    for name in (_SILVER, _CORPUS, _MODEL, _REPORT):
        check_output(folder / name, *inputs, member_files)
    storage.check_model_folder(folder / _MODEL)
    if encoder:
        check_output(folder / _TEACHER, *inputs, member_files)
        storage.check_model_folder(folder / _TEACHER)


def _all_identified(specs: Sequence[object], members: Sequence[Member | str]) -> bool:
    """Return False if a Python object has no fingerprint, since it may have changed."""
    return all(
        isinstance(spec, str) or isinstance(member, str) or fingerprint(member)
        for spec, member in zip(specs, members, strict=True)
    )


def _read_sample(raw: Inputs, reading: ReadOptions, seed: int) -> Corpus:
    """Read the start of some random files, until there is as much as the student can use."""
    parts = open_inputs(raw, reading)
    random.Random(seed).shuffle(parts)
    each = MAX_STUDENT_CHARACTERS // min(len(parts), _MIN_SAMPLED_FILES)
    files = (read_sources([part], DataNotes()) for part in parts)
    return replace(sample_prefixes(files, MAX_STUDENT_CHARACTERS, each), name=parts[0].name)


def _annotated_documents(corpus: Corpus, inputs: Inputs) -> Corpus:
    """Return the annotated documents, and refuse inputs that have no spans at all."""
    if inputs and not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give `column=...`."
        raise InputError.at(corpus.name, None, "there are no spans in it", remedy)
    if missing := int((~corpus.annotated).sum()):
        log.warning(
            f"{corpus.name}: passed over {count_noun(missing, 'document')} with no annotation."
        )
    return corpus[corpus.annotated] if missing else corpus
