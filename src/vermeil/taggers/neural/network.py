"""A Hugging Face model for token classification, with its tokeniser."""

import time
from typing import Any, Self

import numpy as np
import orjson

from vermeil.arrays import Floats
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.model_state import State
from vermeil.taggers.neural.hardware import choose_device, for_inference, reduced_precision, torch
from vermeil.taggers.neural.loading import halve_embeddings, load_model, restore_model
from vermeil.taggers.neural.subwords import SubwordBatch, SubwordTokenizer, batches_by_length

_BATCH_PIECES = {"cpu": 512, "cuda": 16_384, "mps": 4096}
_TIMED_SHAPE = (12, 16)


class Network:
    """A transformer encoder with a classification layer, and its subword tokeniser."""

    def __init__(self, model: Any, subwords: SubwordTokenizer):
        self.model, self.subwords = model.eval(), subwords
        self._inference_model: Any = None

    @classmethod
    def load(cls, source: str, tags: list[str] | None = None, layer_share: float = 1.0) -> Self:
        """Load a hub name or a folder. If `tags` are given, add a classifier for them."""
        model, subwords = load_model(source, tags, layer_share)
        if tags is not None:
            halve_embeddings(model)
        return cls(model, subwords)

    @property
    def tags(self) -> list[str]:
        return [tag for _, tag in sorted(self.model.config.id2label.items())]

    @property
    def device(self) -> Any:
        return next(self.model.parameters()).device

    def move_to(self, device: str | None) -> None:
        """Run on the named device or, with no name, on a GPU if there is one."""
        before = self.device
        self.model.to(choose_device(device))
        if self.device != before:
            self._inference_model = None

    def start_training(self) -> None:
        self.model.train()
        self._inference_model = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_inference_model": None}

    def scores(self, batch: SubwordBatch, model: Any = None) -> Any:
        """Return the log probability of each tag at each of the batch's tokens."""
        ids, attention_mask, row, column = (
            torch.from_numpy(array).to(self.device)
            for array in (batch.ids, batch.attention_mask, batch.row, batch.column)
        )
        model = model or self.model
        with reduced_precision(model):
            logits = model(input_ids=ids, attention_mask=attention_mask.long()).logits
        return logits[row, column].float().log_softmax(-1)

    def log_probabilities(self, tokens: Tokens, truecase: bool) -> Floats:
        windows = self.subwords.windows(tokens, truecase)
        result = np.empty((len(tokens), len(self.tags)), np.float32)
        order = np.argsort(windows.lengths, kind="stable")
        with torch.inference_mode():
            if self._inference_model is None:
                self._inference_model = for_inference(self.model, self.subwords.prefix_ids)
            for chosen in batches_by_length(
                windows.lengths, order, _BATCH_PIECES[self.device.type]
            ):
                batch = self.subwords.batch(windows, chosen)
                result[batch.tokens] = self.scores(batch, self._inference_model).cpu().numpy()
        return result

    def seconds_per_piece(self) -> float:
        """Time a forward pass over one small batch."""
        ids = torch.full(_TIMED_SHAPE, self.subwords.unknown, device=self.device)
        with torch.inference_mode(), reduced_precision(self.model):
            for _ in range(2):  # The first pass only warms up.
                start = time.perf_counter()
                self.model(input_ids=ids).logits.cpu()
        return (time.perf_counter() - start) / ids.numel()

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

    def load_weights(self, state: State) -> None:
        """Take the weights of a saved network of the same shape, without building a second one."""
        for name, tensor in self.model.state_dict().items():
            tensor.copy_(torch.from_numpy(state["weights"][name]))
        self._inference_model = None

    @classmethod
    def restore(cls, state: State) -> Self:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(state["tokenizer"].tobytes().decode())
        sizes = (int(state[name]) for name in ("longest", "padding", "unknown"))
        return cls(restore_model(state), SubwordTokenizer(tokenizer, *sizes))
