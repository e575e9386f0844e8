"""`silver`: raw text and a little gold in; a silver corpus, a fast model and a report out."""

import random
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.errors import InputError, UsageError
from vermeil.execution import stream
from vermeil.feedback import count_noun, log
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName
from vermeil.io.inputs import (
    Inputs,
    as_list,
    batches_of,
    check_output,
    open_inputs,
    read,
    read_together,
    rereadable,
    write,
)
from vermeil.members import Member, fingerprint, learns, member_from
from vermeil.members.digests import corpus_digest
from vermeil.merging.methods import method_named
from vermeil.merging.vote import Thresholds
from vermeil.settings.files import ReadOptions
from vermeil.taggers import Tagger, storage
from vermeil.workflows.silver import Settings, Silver, SilverRun
from vermeil.workflows.silver.committee import DEFAULT
from vermeil.workflows.silver.run import STUDENT_CHARACTERS

_SILVER, _SHARDS, _MODEL, _REPORT, _STORE = (
    "silver.jsonl",
    "silver",
    "model",
    "report.html",
    "members",
)
_FEWEST_SAMPLED_FILES = 12


@writes_from("raw")
def silver(
    raw: Inputs,
    output: PathName | None = None,
    *,
    gold: Inputs | None = None,
    source: Inputs | None = None,
    members: Iterable[str | Member | Tagger] | None = None,
    method: str = "weighted",
    threshold: Thresholds | None = None,
    trim: bool = False,
    test: Inputs | None = None,
    estimate: bool = True,
    shards: bool = False,
    scheduler: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Silver:
    """Let a committee label `raw`, and train a student on the gold and that silver.

    `gold` is annotation from the raw text's own domain and `source` from another. `members`
    replaces the default committee, unless it includes `"default"`. The folder `output` gets
    `silver.jsonl`, `model/` and `report.html`, and keeps the work of slow members for a rerun.
    With `shards`, everything is learnt from a sample, and the silver of each input file is
    streamed into `output/silver/`, on a Dask `scheduler` if one is given.
    """
    shards = shards or scheduler is not None
    if shards and output is None:
        raise UsageError("Shards need an output folder.")
    raw, gold, source, test = (
        rereadable(raw, reading),
        as_list(gold),
        as_list(source),
        as_list(test),
    )
    method_named(method, threshold)
    specs = [members] if isinstance(members, str) else list(members or [DEFAULT])
    wanted = [
        DEFAULT if spec == DEFAULT else member_from(spec, seed=seed, reading=reading)
        for spec in specs
    ]
    if not (gold or source) and any(isinstance(member, str) or learns(member) for member in wanted):
        raise UsageError(
            "The committee has nothing to learn from. Give --gold or --source, or name only "
            "ready-made members, such as --member gazetteer:FILE or --member pretrained:MODEL."
        )
    folder = None if output is None else Path(output)
    if folder:
        if folder.exists() and not folder.is_dir():
            raise InputError.at(folder, None, "this is a file", "Name a folder for the output.")
        layer_files = [
            spec.partition(":")[2]
            for spec in specs
            if isinstance(spec, str) and spec.startswith(("file", "model"))
        ]
        for name in (_SILVER, _MODEL, _REPORT):
            check_output(folder / name, raw, gold, source, test, layer_files)
        storage.check_model_folder(folder / _MODEL)
    settings = Settings(method, threshold, trim, estimate, seed, jobs, folder and folder / _STORE)
    annotated = (gold, source, test)
    own_gold, own_source, own_test = map(_annotated, read_together(annotated, reading), annotated)
    text = _sample_of(raw, reading, seed) if shards else read(raw, **reading)
    run = SilverRun(text, own_gold, own_source, own_test, wanted, settings)
    result = run.finish()
    if folder is None:
        return result
    from vermeil.reports.silver import write_report

    storage.save(result.model, folder / _MODEL)
    if shards:

        def made_from() -> list[object]:
            known = [corpus_digest(corpus) for corpus in (text, own_gold, own_source, own_test)]
            members = [(seat.name, fingerprint(seat.member)) for seat in run.seats]
            return [
                known,
                members,
                [s for s in specs if isinstance(s, str)],
                repr(threshold),
                method,
                trim,
                seed,
            ]

        # A Python object that does not say what it depends on might have changed.
        objects = [
            member for member, spec in zip(wanted, specs, strict=True) if not isinstance(spec, str)
        ]
        traceable = all(isinstance(member, str) or fingerprint(member) for member in objects)
        written = stream(
            raw,
            run.labeller(),
            f"{folder / _SHARDS}/",
            reading,
            {},
            title="Labelling",
            jobs=jobs,
            scheduler=scheduler,
            fingerprint=made_from if traceable else None,
        )
        log.info(str(written))
    else:
        write(result.corpus, folder / _SILVER)
    if (earlier := folder / (_SILVER if shards else _SHARDS)).exists():
        log.warning(f"{earlier} is from an earlier run, and does not go with this model.")
    write_report(result, folder / _REPORT)
    log.info(
        f"Wrote {folder / (_SHARDS if shards else _SILVER)}, {folder / _MODEL} and {folder / _REPORT}."
    )
    return result


def _sample_of(raw: Inputs, reading: ReadOptions, seed: int) -> Corpus:
    """The start of each of some random files, until there is as much as the student reads."""
    parts = open_inputs(raw, reading)
    random.Random(seed).shuffle(parts)
    share = STUDENT_CHARACTERS // min(len(parts), _FEWEST_SAMPLED_FILES)
    pieces: list[Corpus] = []
    size = 0
    for part in parts:
        enough = min(size + share, STUDENT_CHARACTERS)
        for piece in (
            piece
            for batch in batches_of([part], DataNotes())
            for piece in batch.batches(share // 4)
        ):
            pieces.append(piece)
            size += int(piece.base[-1])
            if size >= enough:
                break
        if size >= STUDENT_CHARACTERS:
            break
    return replace(Corpus.concat(pieces), name=parts[0].name)


def _annotated(corpus: Corpus, inputs: Inputs) -> Corpus:
    if inputs and not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give --column."
        raise InputError.at(corpus.name, None, "there are no spans in it", remedy)
    if missing := int((~corpus.annotated).sum()):
        log.warning(
            f"{corpus.name}: passed over {count_noun(missing, 'document')} with no annotation."
        )
    return corpus[corpus.annotated] if missing else corpus
