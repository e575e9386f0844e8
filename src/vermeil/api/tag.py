"""The `tag` function, which finds spans in text with a trained model."""

from collections.abc import Callable
from functools import partial
from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus import Corpus
from vermeil.errors import UsageError
from vermeil.execution import Written, check_scheduler, is_sharded, stream
from vermeil.files.notes import DataNotes
from vermeil.files.output import PathName, refuse_replacing
from vermeil.formats.registry import per_span_format
from vermeil.io.corpora import Inputs, track_batches
from vermeil.io.labels import Relabelling
from vermeil.members import Member
from vermeil.parallel import ordered_map
from vermeil.settings.files import ReadOptions, WriteOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.tagging import TagSettings
from vermeil.taggers import Tagger
from vermeil.workflows.tagging import TaggingPipeline

_LABEL_OPTIONS = ("map_labels", "keep_labels", "drop_labels")


@takes_settings(TagSettings)
@writes_from("files")
def tag(
    model: PathName | Tagger | Member,
    files: Inputs,
    output: PathName | None = None,
    *,
    settings: TagSettings,
    to_format: str | None = None,
    per_span: bool = False,
    jobs: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Corpus | Written:
    """Find spans in text with a trained model, or with a ready-made member.

    Args:
        model: A model folder, a tagger from `train` or `load`, or a member that needs no
            training, such as "gazetteer:terms.csv".
        files: The text to tag, as files, folders or a `Corpus`. Its own spans are replaced.
        output: A file to stream the result to, in constant memory. A name that ends in `/` is a
            folder with one shard for each input file, and shards that an earlier run finished
            are kept.
        to_format: The format of the output. By default its extension decides.
        per_span: Write a table with one row for each span.
        jobs: How many cores to use. The default is all of them.
        device: Where an encoder runs, such as "cpu" or "cuda:1". Other models ignore it.
        scheduler: The address of a Dask scheduler, whose workers then make the shards.
        **reading: The options for reading the files, as for `read`. `map_labels`, `keep_labels`
            and `drop_labels` act on the model's spans.

    Returns:
        The tagged corpus or, if `output` is given, a summary of what was written.

    Example:
        >>> tagged = vermeil.tag("model", "raw.jsonl")
        >>> written = vermeil.tag("model", "raw.jsonl", "found.jsonl")
        >>> strict = vermeil.tag("model", "raw.jsonl", threshold=0.8, rules="rules.csv")
    """
    if per_span:
        if output is None:
            raise UsageError(
                '`per_span=True` needs an output. For a data frame, use to_pandas(by="span").'
            )
        to_format = per_span_format(output, to_format)
    writing = WriteOptions(to_format=to_format)
    check_scheduler(scheduler, output, writing)
    pipeline = TaggingPipeline.of(model, settings)
    if device is not None and pipeline.tagger is not None:
        pipeline.tagger.use_device(device)
    jobs = jobs if pipeline.is_thread_safe else 1
    transform = _tagging_function(pipeline, reading)
    label_options = {key: reading.pop(key, None) for key in _LABEL_OPTIONS}  # type: ignore[misc]
    if output is None:
        batches = track_batches(files, reading, "Tagging")
        return Corpus.concat(ordered_map(transform, batches, jobs))
    if not is_sharded(output, writing):
        refuse_replacing(output, pipeline.paths)

    def fingerprint() -> object:
        return pipeline.state(), label_options

    return stream(
        files,
        transform,
        output,
        reading,
        writing,
        title="Tagging",
        jobs=jobs,
        scheduler=scheduler,
        fingerprint=fingerprint if pipeline.has_state else None,
    )


def _tagging_function(tagger: TaggingPipeline, reading: ReadOptions) -> Callable[[Corpus], Corpus]:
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


def _tag_and_relabel(tagger: TaggingPipeline, labels: Relabelling, batch: Corpus) -> Corpus:
    return labels.relabel(tagger.tag(batch), DataNotes())
