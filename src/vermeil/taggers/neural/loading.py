"""Loads a Hugging Face model and its tokeniser, from a hub name, a folder or a saved state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vermeil.errors import InputError, require
from vermeil.taggers.features.hub import model_folder
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.neural.hardware import BERT_FAMILY, torch
from vermeil.taggers.neural.subwords import SubwordTokenizer

transformers: Any = require("transformers", "neural")

_MAX_WINDOW = 512
_MIN_LAYERS = 6  # Layers are never dropped below this depth.
# These fields, and those that begin with "_", can name code to run, so loading ignores them.
_CODE_FIELDS = ("auto_map", "custom_pipelines", "quantization_config", "implementation")


def load_model(
    source: str, tags: list[str] | None, layer_share: float
) -> tuple[Any, SubwordTokenizer]:
    """Load a token classifier. If `tags` are given, it gets a new classifier for them.

    A model of the BERT family keeps only the lowest `layer_share` of its layers.
    """
    folder = model_folder(source, "encoder")
    try:
        with _silence_transformers():
            config = _read_config(folder)
            if tags is not None:
                config.id2label = dict(enumerate(tags))
                config.label2id = {tag: number for number, tag in enumerate(tags)}
            if config.model_type in BERT_FAMILY and config.num_hidden_layers > _MIN_LAYERS:
                depth = round(layer_share * config.num_hidden_layers)
                config.num_hidden_layers = max(depth, _MIN_LAYERS)
            tokenizer = _load_tokenizer(folder, config)
            model, report = transformers.AutoModelForTokenClassification.from_pretrained(
                folder,
                config=config,
                trust_remote_code=False,
                dtype=torch.float32,
                ignore_mismatched_sizes=tags is not None,
                output_loading_info=True,
            )
    except (OSError, ValueError) as error:
        cause = f"this could not be loaded as an encoder ({str(error).splitlines()[0]})"
        remedy = "Give a model's name on the Hugging Face hub, or a folder that holds one."
        raise InputError.at(source, None, cause, remedy) from error
    if tags is None and report["missing_keys"]:
        cause = "this is not a trained token classifier"
        raise InputError.at(source, None, cause, f"Fine-tune it with encoder:{source}.")
    has_words = len(tokenizer) > len(tokenizer.all_special_ids)
    if not (has_words and hasattr(tokenizer, "backend_tokenizer")):
        cause = "the model has no tokeniser that the `tokenizers` library can run"
        raise InputError.at(source, None, cause, "Add its tokenizer.json to the folder.")
    # RoBERTa and related models number positions from 2. XLNet has no limit, and reports -1.
    positions = getattr(config, "max_position_embeddings", -1) - 2
    max_length = min(_MAX_WINDOW, tokenizer.model_max_length)
    max_length = min(max_length, positions) if positions > 0 else max_length
    padding, unknown = tokenizer.pad_token_id or 0, tokenizer.unk_token_id or 0
    return model, SubwordTokenizer(tokenizer.backend_tokenizer, max_length, padding, unknown)


def _read_config(folder: Path) -> Any:
    fields, _ = transformers.PretrainedConfig.get_config_dict(folder)
    # Models from Google's original BERT code, such as BioBERT, do not name their type.
    if fields and "model_type" not in fields and (folder / "vocab.txt").is_file():
        return transformers.BertConfig.from_dict(fields)
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _load_tokenizer(folder: Path, config: Any) -> Any:
    """Load the tokeniser. A bare vocab.txt that has capitalised words is read as cased."""
    options, vocabulary = {}, folder / "vocab.txt"
    if vocabulary.is_file() and not any(folder.glob("tokenizer*.json")):
        words = vocabulary.read_text(encoding="utf-8").split()
        options["do_lower_case"] = not any(word.isascii() and word.istitle() for word in words)
    return transformers.AutoTokenizer.from_pretrained(
        folder, config=config, trust_remote_code=False, **options
    )


def restore_model(state: State) -> Any:
    """Rebuild a token classifier from its saved `config` and `weights`."""
    settings = {
        key: value
        for key, value in state["config"].items()
        if not key.startswith("_") and not key.endswith(_CODE_FIELDS)
    }
    config = transformers.AutoConfig.for_model(**settings)
    weights = {name: torch.tensor(array) for name, array in state["weights"].items()}
    architecture = transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING[type(config)]
    with _silence_transformers():
        model, report = architecture.from_pretrained(
            None,
            config=config,
            state_dict=weights,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    require_valid(not report["missing_keys"] and not report["mismatched_keys"])
    if weights.get(_table_name(model), model.get_input_embeddings().weight).dtype == torch.float16:
        halve_embeddings(model)
    return model


def _table_name(model: Any) -> str:
    table = model.get_input_embeddings().weight
    return next(name for name, parameter in model.named_parameters() if parameter is table)


def halve_embeddings(model: Any) -> None:
    """Hold the input table, which is never trained and is most of XLM-R, in float16."""
    model.get_input_embeddings().half().register_forward_hook(_as_float32)
    for parameter in model.parameters():
        if parameter.dtype == torch.float32:  # The copy lets go of the memory-mapped weight file.
            parameter.data = parameter.data.clone()


def _as_float32(table: Any, ids: Any, vectors: Any) -> Any:
    return vectors.float()


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Hide the long warning that a new classifier is untrained, and the progress bars."""
    logging = transformers.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()
