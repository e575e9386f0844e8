"""The `train` function, which trains a tagger on annotated text."""

from typing import Unpack

from vermeil.api.runs import writes_from
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.io.corpora import Inputs, as_list, check_output, read_prefix, read_together
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.training import TrainSettings
from vermeil.taggers import Tagger, TrainingData, crf_with_vectors, new_tagger, storage
from vermeil.taggers.features.word_statistics import MAX_RAW_CHARACTERS


@takes_settings(TrainSettings)
@writes_from("files")
def train(
    files: Inputs,
    output: PathName | None = None,
    *,
    silver: Inputs | None = None,
    raw: Inputs | None = None,
    tagger: str | Tagger = "crf",
    settings: TrainSettings,
    **reading: Unpack[ReadOptions],
) -> Tagger:
    """Train a tagger on annotated text, and optionally save it.

    Args:
        files: The gold annotation, as files, folders or a `Corpus`.
        output: The folder to save the model in. With None, nothing is saved.
        silver: Less reliable annotation, which counts half as much as the gold.
        raw: Unannotated text, from which the `crf` learns word vectors and clusters.
        tagger: The name of a tagger, such as "crf", "hmm" or "encoder:MODEL", or a `Tagger`
            object, which is trained in place.
        **reading: The options for reading the files, as for `read`.

    Returns:
        The trained tagger. Call it on a string, or pass it to `tag`.

    Example:
        >>> model = vermeil.train("gold.conll", "model", raw="raw.jsonl")
        >>> spans = model("Ada left Leeds.")
    """
    files, silver, raw = as_list(files), as_list(silver), as_list(raw)
    model: Tagger
    if settings.vectors is not None:
        model = crf_with_vectors(settings.vectors, settings.seed, tagger)
    else:
        model = new_tagger(tagger, settings.seed) if isinstance(tagger, str) else tagger
    if settings.device:
        model.use_device(settings.device)
    check_output(output, files, silver, raw, settings.vectors)
    if output is not None:
        storage.check_model_folder(output)
    if raw and model.name != "crf":
        log.warning(f"Only the crf learns from raw text, so {model.name} does not use it.")
    gold, weaker = read_together([files, silver], reading)
    model.fit(TrainingData(gold, weaker, read_prefix(raw, reading, MAX_RAW_CHARACTERS)))
    if output is not None:
        storage.save(model, output)
    return model
