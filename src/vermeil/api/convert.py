"""The `convert` function, which writes corpora in another file format."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus.schemes import get_scheme
from vermeil.execution import Written, is_sharded, stream
from vermeil.files.output import PathName
from vermeil.formats.registry import per_span_format
from vermeil.io.corpora import Inputs, as_list, check_output
from vermeil.settings.converting import ConvertSettings
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings


@takes_settings(ConvertSettings)
@writes_from("inputs")
def convert(
    inputs: Inputs, output: PathName, *, settings: ConvertSettings, **reading: Unpack[ReadOptions]
) -> Written:
    """Convert corpora to another file format.

    Args:
        inputs: Files, folders, archives or corpora, in any format that Vermeil reads.
        output: A file, `-` for standard output, or a folder ending in `/`, which gets a shard for
            each input file.
        **reading: The options for reading files, as in `read`.

    Returns:
        What was written. Its `losses` list what the output format could not store.

    Example:
        >>> vermeil.convert("corpus.pubtator", "corpus.conll", scheme="bioes").losses
    """
    inputs, writing = as_list(inputs), settings.write_options
    if settings.per_span:
        writing["to_format"] = per_span_format(output, settings.to_format)
    get_scheme(settings.scheme or "iob2")  # refuses an unknown scheme before any work is done
    if not is_sharded(output, writing):
        check_output(output, inputs)
    return stream(
        inputs,
        lambda batch: batch,
        output,
        reading,
        writing,
        title="Converting",
        jobs=settings.jobs,
        scheduler=settings.scheduler,
        fingerprint=lambda: "convert",
        keeps_annotation=True,
    )
