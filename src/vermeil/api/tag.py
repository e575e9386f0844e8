"""The `tag` function, which finds spans in text with a trained model."""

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
from vermeil.io.corpora import Inputs, read_batches
from vermeil.io.labels import Relabelling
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
    """Find spans in text with a trained model.

    Args:
        model: A model folder, or a tagger from `train` or `load`.
        files: The text to tag, as files, folders or a `Corpus`. Its own spans are replaced.
        output: A file to stream the result to, in constant memory. A name that ends in `/` is a
            folder with one shard for each input file, and shards that an earlier run finished
            are kept.
        to_format: The format of the output. By default its extension decides.
        jobs: How many cores to use. The default is all of them.
        scheduler: The address of a Dask scheduler, whose workers then make the shards.
        **reading: The options for reading the files, as for `read`. `map_labels`, `keep_labels`
            and `drop_labels` act on the model's spans.

    Returns:
        The tagged corpus or, if `output` is given, a summary of what was written.

    Example:
        >>> tagged = vermeil.tag("model", "raw.jsonl")
        >>> written = vermeil.tag("model", "raw.jsonl", "found.jsonl")
    """
    writing = WriteOptions(to_format=to_format)
    check_scheduler(scheduler, output, writing)
    tagger = model if isinstance(model, Tagger) else storage.load(model)
    transform = _tagging_function(tagger, reading)
    label_options = {key: reading.pop(key, None) for key in _LABEL_OPTIONS}  # type: ignore[misc]
    if output is None:
        return Corpus.concat(ordered_map(transform, read_batches(files, **reading), jobs))
    if not (isinstance(model, Tagger) or is_sharded(output, writing)):
        refuse_replacing(output, Path(model).iterdir())

    def fingerprint() -> object:
        return storage.tagger_state(tagger), label_options

    return stream(
        files,
        transform,
        output,
        reading,
        writing,
        title="Tagging",
        jobs=jobs,
        scheduler=scheduler,
        fingerprint=fingerprint if is_built_in(tagger) else None,
    )


def _tagging_function(tagger: Tagger, reading: ReadOptions) -> Callable[[Corpus], Corpus]:
    """Return a function that tags a batch, and then renames and drops labels as asked."""
    labels, notes = Relabelling(reading), DataNotes()
    if not labels.has_options:
        return tagger.tag
    if tagger.labels and not any(list(map(labels.name_for, tagger.labels))):
        raise UsageError(
            f"The options leave out every label of the model ({', '.join(tagger.labels)}). "
            "`keep_labels=...` and `drop_labels=...` take the names that labels have after "
            "`map_labels=...`."
        )
    labels.met.update(tagger.labels)
    labels.report_unmet(notes)
    notes.report()
    return partial(_tag_and_relabel, tagger, labels)


def _tag_and_relabel(tagger: Tagger, labels: Relabelling, batch: Corpus) -> Corpus:
    return labels.relabel(tagger.tag(batch), DataNotes())
