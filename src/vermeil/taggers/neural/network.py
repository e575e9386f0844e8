"""Loads, runs and saves a Hugging Face model for token classification."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson

from vermeil.arrays import Floats, run_bounds
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError, require
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.neural.subwords import SubwordBatch, SubwordTokenizer, batches_by_length

torch: Any = require("torch", "neural")
transformers: Any = require("transformers", "neural")

_MAX_WINDOW = 512
_BATCH_PIECES = {"cpu": 1024, "cuda": 16_384, "mps": 4096}
# These fields, and those that begin with "_", can name code to run, so loading ignores them.
_CODE_FIELDS = ("auto_map", "custom_pipelines", "quantization_config", "implementation")


def best_device() -> Any:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def reduced_precision(device: Any) -> AbstractContextManager[Any]:
    """Use bfloat16 if the hardware supports it. Emulating it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


class Network:
    """A transformer encoder with a classification layer, and its subword tokeniser."""

    def __init__(self, model: Any, subwords: SubwordTokenizer):
        self.device = best_device()
        self.model, self.subwords = model.to(self.device).eval(), subwords

    @classmethod
    def load(cls, source: str, tags: list[str] | None = None) -> Self:
        """Load a hub name or a folder. If `tags` are given, add a classifier for them."""
        head = {} if tags is None else {"id2label": dict(enumerate(tags)), "num_labels": len(tags)}
        path = Path(source).expanduser()
        location = str(path) if path.is_dir() else source
        try:
            with _silence_transformers():
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    location, trust_remote_code=False
                )
                model, report = transformers.AutoModelForTokenClassification.from_pretrained(
                    location,
                    trust_remote_code=False,
                    dtype=torch.float32,
                    ignore_mismatched_sizes=tags is not None,
                    output_loading_info=True,
                    **head,
                )
        except (OSError, ValueError) as error:
            cause = f"this could not be loaded as an encoder ({str(error).splitlines()[0]})"
            remedy = "Give a model's name on the Hugging Face hub, or a folder that holds one."
            raise InputError.at(source, None, cause, remedy) from error
        if tags is None and report["missing_keys"]:
            cause = "this is not a trained token classifier"
            raise InputError.at(source, None, cause, f"Fine-tune it with encoder:{source}.")
        if not hasattr(tokenizer, "backend_tokenizer") or len(tokenizer) <= len(
            tokenizer.all_special_ids
        ):
            cause = "the model has no tokeniser that the `tokenizers` library can run"
            raise InputError.at(source, None, cause, "Add its tokenizer.json to the folder.")
        # RoBERTa and related models number positions from 2.
        positions = getattr(model.config, "max_position_embeddings", _MAX_WINDOW + 2) - 2
        max_length = min(_MAX_WINDOW, tokenizer.model_max_length, positions)
        padding, unknown = tokenizer.pad_token_id or 0, tokenizer.unk_token_id or 0
        return cls(
            model, SubwordTokenizer(tokenizer.backend_tokenizer, max_length, padding, unknown)
        )

    @property
    def tags(self) -> list[str]:
        return [tag for _, tag in sorted(self.model.config.id2label.items())]

    def scores(self, batch: SubwordBatch) -> Any:
        """Return the log probability of each tag at each of the batch's tokens."""
        ids, attention_mask, row, column = (
            torch.from_numpy(array).to(self.device)
            for array in (batch.ids, batch.attention_mask, batch.row, batch.column)
        )
        with reduced_precision(self.device):
            logits = self.model(input_ids=ids, attention_mask=attention_mask.long()).logits
        return logits[row, column].float().log_softmax(-1)

    def log_probabilities(self, tokens: Tokens, truecase: bool) -> Floats:
        windows = self.subwords.windows(tokens, truecase)
        result = np.empty((len(tokens), len(self.tags)), np.float32)
        order = np.argsort(windows.lengths, kind="stable")
        with torch.inference_mode():
            for chosen in batches_by_length(
                windows.lengths, order, _BATCH_PIECES[self.device.type]
            ):
                batch = self.subwords.batch(windows, chosen)
                result[batch.tokens] = self.scores(batch).cpu().numpy()
        return result

    def word_vectors(self, words: list[str]) -> Floats:
        """Return the mean input embedding of each word's pieces, truecasing upper-case words."""
        pieces = self.subwords.encode(words)
        capitals = [number for number, word in enumerate(words) if word.isupper()]
        recased = self.subwords.encode_truecased([words[number] for number in capitals])
        for number, truecased in zip(capitals, recased, strict=True):
            pieces[number] = truecased
        offsets = run_bounds(np.fromiter(map(len, pieces), np.int64, len(pieces)))[:-1]
        flat = np.fromiter(chain.from_iterable(pieces), np.int64)
        table = self.model.get_input_embeddings().weight.detach().cpu()
        return torch.nn.functional.embedding_bag(
            torch.from_numpy(flat), table, torch.from_numpy(offsets), mode="mean"
        ).numpy()

    def state(self) -> State:
        subwords = self.subwords
        weights = self.model.state_dict()
        return {
            "config": orjson.loads(self.model.config.to_json_string(use_diff=False)),
            "weights": {name: tensor.cpu().numpy() for name, tensor in weights.items()},
            "tokenizer": np.frombuffer(subwords.tokenizer.to_str().encode(), np.uint8),
            "longest": subwords.max_length,
            "padding": subwords.padding,
            "unknown": subwords.unknown,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        from tokenizers import Tokenizer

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
        tokenizer = Tokenizer.from_str(state["tokenizer"].tobytes().decode())
        sizes = (int(state[name]) for name in ("longest", "padding", "unknown"))
        return cls(model, SubwordTokenizer(tokenizer, *sizes))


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
