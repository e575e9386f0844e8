"""`tag`: a model's spans over any text."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Unpack, overload

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.execution import Written, check_scheduler, is_built_in, is_sharded, stream
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, refuse_replacing
from vermeil.io.inputs import Inputs, read_batches
from vermeil.io.label_options import Relabelling
from vermeil.parallel import ordered_map
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.taggers import Tagger, storage

_LABEL_OPTIONS = ("map_labels", "keep_labels", "drop_labels")


@overload
def tag(
    model: PathName | Tagger,
    files: Inputs,
    output: None = None,
    *,
    jobs: int | None = None,
    **reading: Unpack[ReadOptions],
) -> Corpus: ...
@overload
def tag(
    model: PathName | Tagger,
    files: Inputs,
    output: PathName,
    *,
    to_format: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Written: ...
@writes_from("files")
def tag(
    model: PathName | Tagger,
    files: Inputs,
    output: PathName | None = None,
    *,
    to_format: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Corpus | Written:
    """Return the tagged corpus or, given `output`, stream it there in flat memory.

    An `output` that ends in `/` gets a shard for each input, made on `jobs` cores or by the
    workers of a Dask `scheduler`. Shards that an earlier run finished are kept. `map_labels`,
    `keep_labels` and `drop_labels` act on the model's spans.
    """
    writing = WriteOptions(to_format=to_format)
    check_scheduler(scheduler, output, writing)
    tagger = model if isinstance(model, Tagger) else storage.load(model)
    transform = _relabelled_output(tagger, reading)
    options = {key: reading.pop(key, None) for key in _LABEL_OPTIONS}  # type: ignore[misc]
    if output is None:
        return Corpus.concat(ordered_map(transform, read_batches(files, **reading), jobs))
    if not (isinstance(model, Tagger) or is_sharded(output, writing)):
        refuse_replacing(output, Path(model).iterdir())
    return stream(
        files,
        transform,
        output,
        reading,
        writing,
        title="Tagging",
        jobs=jobs,
        scheduler=scheduler,
        fingerprint=(lambda: (storage.tagger_state(tagger), options))
        if is_built_in(tagger)
        else None,
    )


def _relabelled_output(tagger: Tagger, reading: ReadOptions) -> Callable[[Corpus], Corpus]:
    """`tagger.tag`, followed by the options that rename and leave out labels."""
    labels, notes = Relabelling(reading), DataNotes()
    if not labels.has_options:
        return tagger.tag
    if tagger.labels and not any(list(map(labels.name_for, tagger.labels))):
        raise UsageError(
            f"The options leave out every label of the model ({', '.join(tagger.labels)}). "
            "--keep-label and --drop-label take the names that labels have after --map."
        )
    labels.met.update(tagger.labels)
    labels.report_unmet(notes)
    notes.report()
    return partial(_tag_and_relabel, tagger, labels)


def _tag_and_relabel(tagger: Tagger, labels: Relabelling, batch: Corpus) -> Corpus:
    return labels.applied(tagger.tag(batch), DataNotes())
