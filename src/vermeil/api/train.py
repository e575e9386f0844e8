"""`train`: a tagger from annotated text."""

from typing import Unpack

from vermeil.api.files import Inputs, check_output, listed, read_together, start_of
from vermeil.api.runs import writes_from
from vermeil.feedback import log
from vermeil.formats.options import Reading
from vermeil.formats.output import PathName
from vermeil.taggers import Tagger, TrainingData, new_tagger, storage
from vermeil.taggers.words.usage import MOST_CHARACTERS


@writes_from("files")
def train(
    files: Inputs,
    output: PathName | None = None,
    *,
    silver: Inputs | None = None,
    raw: Inputs | None = None,
    tagger: str | Tagger = "crf",
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Tagger:
    """Train on the gold in `files`, and save the model in the folder `output` if one is given.

    `silver` is annotation that counts for less. `raw` is unannotated text, from which the `crf`
    learns about words.
    """
    files, silver, raw = listed(files), listed(silver), listed(raw)
    model = new_tagger(tagger, seed) if isinstance(tagger, str) else tagger
    check_output(output, files, silver, raw)
    if output is not None:
        storage.check_model_folder(output)
    if raw and model.name != "crf":
        log.warning(f"Only the crf learns from raw text, so {model.name} does not use it.")
    gold, weaker = read_together([files, silver], reading)
    model.fit(TrainingData(gold, weaker, start_of(raw, reading, MOST_CHARACTERS)))
    if output is not None:
        storage.save(model, output)
    return model
