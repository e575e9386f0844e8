"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError, is_out_of_room, require
from vermeil.feedback import log
from vermeil.taggers.features.lexicon import is_english

AUTO = "auto"
_SAMPLE_CHARACTERS = 200_000
_TIMEOUT_SECONDS = 10
# The first of these forms that a model has is downloaded.
_WEIGHT_FILES = (
    "model.safetensors",
    "model-*.safetensors",
    "pytorch_model.bin",
    "pytorch_model-*.bin",
)
_VOCABULARY_FILES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_OTHER_FILES = ("config.json", "*token*.json", "merges.txt", "*.index.json")


def choose_model(name: str, text: Corpus, english: str, multilingual: str) -> str:
    """Return `name` or, if it is "auto", whichever of two models suits the language of `text`."""
    if name != AUTO:
        return name
    if len(text) and is_english(segment(next(text.batches(_SAMPLE_CHARACTERS)))):
        log.info(f"The text is English, so the pretrained model is {english}.")
        return english
    log.info(f"The text does not look like English, so the pretrained model is {multilingual}.")
    return multilingual


def model_folder(name: str, option: str) -> Path:
    """Return the folder of a model's files, and download them if they are not here yet.

    A model that was downloaded before is used without asking the hub.

    Args:
        name: A folder, or a model's name on the hub.
        option: The parameter that named the model, for messages.
    """
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    hub = require("huggingface_hub", "vectors")
    errors = require("huggingface_hub.errors", "vectors")
    try:
        return _cached_folder(hub, name) or _download(hub, name)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        cause = "there is no such file or folder, and no public model of this name on the hub"
        remedy = "Check the spelling. For a private model, run `hf auth login` first."
        raise InputError.at(name, None, cause, remedy) from error
    except Exception as error:  # The hub's client raises the errors of whichever library it uses.
        if isinstance(error, InputError) or is_out_of_room(error):
            raise
        reason = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
        cause = f"this model is not on this machine, and it could not be downloaded ({reason})"
        remedy = (
            f"Connect to the network, or run `hf download {name} --local-dir FOLDER` on another "
            f"machine, copy the folder here and give `{option}=FOLDER`."
        )
        raise InputError.at(name, None, cause, remedy) from error


def _matching(files: list[str], *patterns: str) -> list[str]:
    return [file for file in files if "/" not in file and any(fnmatch(file, p) for p in patterns)]


def _cached_folder(hub: Any, name: str) -> Path | None:
    config = hub.try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    files = [path.name for path in folder.iterdir()]
    is_whole = _matching(files, *_WEIGHT_FILES) and _matching(files, *_VOCABULARY_FILES)
    return folder if is_whole else None


def _download(hub: Any, name: str) -> Path:
    listing = hub.model_info(name, timeout=_TIMEOUT_SECONDS)
    files = [file.rfilename for file in listing.siblings]
    weights = next(filter(None, (_matching(files, pattern) for pattern in _WEIGHT_FILES)), None)
    if not weights:
        cause = "the hub has no weights for this model in a form that Vermeil reads"
        raise InputError.at(name, None, cause, "Choose one that has a model.safetensors.")
    size = sum(hub.get_hf_file_metadata(hub.hf_hub_url(name, file)).size or 0 for file in weights)
    log.warning(f"Downloading {name} ({size / 1e6:,.0f} MB). It is kept for later runs.")
    # With config.json last, an interrupted download is not taken for a whole one.
    wanted = weights + _matching(files, *_VOCABULARY_FILES, *_OTHER_FILES)
    wanted.sort(key=lambda file: file == "config.json")
    paths = [hub.hf_hub_download(name, file) for file in wanted]
    return Path(paths[0]).parent
