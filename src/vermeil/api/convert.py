"""Converting between file formats."""

from typing import Unpack

from vermeil.api.files import Inputs, check_output, listed
from vermeil.api.runs import writes_from
from vermeil.api.streaming import Written, is_sharded, stream
from vermeil.corpus.schemes import scheme_named
from vermeil.formats.options import Reading, Writing
from vermeil.formats.output import PathName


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
    **reading: Unpack[Reading],
) -> Written:
    """Write the inputs in the format that `output`'s extension, or `to_format`, names.

    The result's `losses` say what that format could not hold. Text that nobody judged is written
    as "no entities" only with `assume_outside`. An `output` that ends in `/` gets a shard for each
    input, made on `jobs` cores or by the workers of a Dask `scheduler`.
    """
    inputs = listed(inputs)
    scheme_named(scheme or "iob2")
    writing = Writing(to_format=to_format, scheme=scheme, assume_outside=assume_outside)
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
