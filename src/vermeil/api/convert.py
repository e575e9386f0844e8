"""Converting between file formats."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.corpus.schemes import scheme_named
from vermeil.execution import Written, is_sharded, stream
from vermeil.files.output import PathName
from vermeil.io.inputs import Inputs, as_list, check_output
from vermeil.settings.files import ReadOptions, WriteOptions


@writes_from("inputs")
def convert(
    inputs: Inputs,
    output: PathName,
    *,
    to_format: str | None = None,
    scheme: str | None = None,
    assume_outside: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Written:
    """Write the inputs in the format that `output`'s extension, or `to_format`, names.

    The result's `losses` say what that format could not hold. Text that nobody judged is written
    as "no entities" only with `assume_outside`. An `output` that ends in `/` gets a shard for each
    input, made on `jobs` cores or by the workers of a Dask `scheduler`.
    """
    inputs = as_list(inputs)
    scheme_named(scheme or "iob2")
    writing = WriteOptions(to_format=to_format, scheme=scheme, assume_outside=assume_outside)
    if not is_sharded(output, writing):
        check_output(output, inputs)
    return stream(
        inputs,
        lambda batch: batch,
        output,
        reading,
        writing,
        title="Converting",
        jobs=jobs,
        scheduler=scheduler,
        fingerprint=lambda: "convert",
        keeps_annotation=True,
    )
