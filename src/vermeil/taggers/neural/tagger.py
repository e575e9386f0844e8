"""The neural tagger, which is more accurate than the CRF and much slower."""

import threading
from typing import Any, Self

from scipy.special import softmax

from vermeil.arrays import Ints
from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError, VermeilError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.taggers.base import ProbabilisticTagger
from vermeil.taggers.decoding.spans import (
    DecoderOutput,
    decode_potentials,
    legal_transitions,
    roles_and_labels,
)
from vermeil.taggers.decoding.tag_sets import TagSet, iob_tags
from vermeil.taggers.model_state import State, require_valid
from vermeil.taggers.neural.finetuning import default_rate, fine_tune, schedule_batches
from vermeil.taggers.neural.hardware import choose_device, torch
from vermeil.taggers.neural.network import Network
from vermeil.taggers.training_data import TrainingData

TEMPERATURE = 1.5  # Fine-tuning makes a network overconfident, so its scores are softened.
_MIN_TRAINING_RECALL = 0.1  # A run that finds less of its own training spans has collapsed.
_RETRY_RATE_FACTOR = 0.4
_STEP_COST = 4.5  # A training step takes as long as this many forward passes over its pieces.
# PyTorch spreads one batch over every core and has one random state, so threads take turns.
_torch_lock = threading.Lock()


class EncoderTagger(ProbabilisticTagger):
    """A transformer encoder, such as BERT (Devlin et al. 2019), fine-tuned to tag tokens.

    It classifies the first subword of each token. The classes are IOB2, which is learnt better from
    few examples than BIOES.

    Args:
        source: A model's name on the Hugging Face hub, or a folder that holds one.
        seed: The seed for the classifier's weights, for dropout and for the batches.
        epochs: The number of passes over the data. By default it falls from 30 to 3 as they grow.
        rate: The learning rate of the top layer. By default it depends on the model's width.

    Example:
        >>> tagger = vermeil.train("gold.conll", tagger="encoder:roberta-base")
        >>> spans = tagger("Ada left Leeds.")
    """

    name = "encoder"
    network_: Network
    is_fine_tuned_ = True  # This is False for a classifier that `pretrained` loaded.
    device: str | None = None  # This is never saved.

    def __init__(
        self,
        source: PathName = "",
        seed: int = 0,
        epochs: int | None = None,
        rate: float | None = None,
    ):
        super().__init__(seed)
        self.source, self.epochs, self.rate = str(source), epochs, rate

    @property
    def settings(self) -> dict[str, Any]:
        return {"seed": self.seed, "epochs": self.epochs, "rate": self.rate}

    @classmethod
    def pretrained(cls, source: PathName) -> Self:
        """Load a trained token classifier, which has its own labels in any tag scheme."""
        tagger = cls(source)
        tagger.network_, tagger.is_fine_tuned_ = Network.load(tagger.source), False
        tags = tagger.network_.tags
        tagger.labels = TagSet.of(tags).labels
        if not tagger.labels or all(tag.startswith("LABEL_") for tag in tags):
            cause = f"its tags do not say what they mean ({', '.join(tags[:3])})"
            remedy = "Write them, as O, B-PER and so on, under id2label in its config.json."
            raise InputError.at(source, None, cause, remedy)
        return tagger

    def use_device(self, device: str | None) -> None:
        choose_device(device)
        self.device = device

    def fit(self, data: TrainingData) -> Self:
        return self.load_source(data).train_further(data)

    def load_source(self, data: TrainingData, layer_share: float = 1.0) -> Self:
        """Load the pretrained encoder, with an untrained classifier for the labels of `data`.

        A model of the BERT family keeps only the lowest `layer_share` of its layers.
        """
        self._record_training_data(data)
        with _torch_lock, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            self.network_ = Network.load(self.source, iob_tags(self.labels), layer_share)
        self.is_fine_tuned_ = True
        return self

    def train_further(self, data: TrainingData, share: float = 1.0) -> Self:
        """Fine-tune the current weights for a `share` of the epochs. `data` adds no new labels.

        A run that diverges, or that ends by finding no spans, is repeated at a lower rate.
        """
        network, batches = self.network_, self._batches(data, share)
        rate = self.rate or default_rate(network)
        with _torch_lock, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            network.move_to(self.device)
            start = {
                name: weights.to("cpu", copy=True)
                for name, weights in network.model.state_dict().items()
                if weights.dtype == torch.float32  # This leaves out the frozen input table.
            }
            if fine_tune(network, data.examples, batches, rate) < _MIN_TRAINING_RECALL:
                log.warning("The encoder learnt no spans, so it is trained again at a lower rate.")
                network.model.load_state_dict(start, strict=False)
                if not fine_tune(network, data.examples, batches * 2, rate * _RETRY_RATE_FACTOR):
                    raise VermeilError(
                        "Fine-tuning failed twice: the encoder finds no span in its own training "
                        "data. Give more annotation, or try another encoder."
                    )
        return self

    def expected_seconds(self, data: TrainingData, share: float, tokens: int) -> float:
        """Estimate how long it takes here to train for a `share` of the epochs and tag `tokens`."""
        lengths = self.network_.subwords.windows(data.examples.tokens).lengths
        trained = sum(lengths[batch].max() * len(batch) for batch in self._batches(data, share))
        tagged = tokens * lengths.sum() / len(data.examples.tokens)
        with _torch_lock:
            self.network_.move_to(self.device)
            return float(_STEP_COST * trained + tagged) * self.network_.seconds_per_piece()

    def _batches(self, data: TrainingData, share: float) -> list[Ints]:
        lengths = self.network_.subwords.windows(data.examples.tokens).lengths
        return schedule_batches(lengths, self.epochs, share, self.seed)

    def _decode(self, tokens: Tokens, output: DecoderOutput) -> None:
        fine_tuned, tag_set = self.is_fine_tuned_, TagSet.of(self.network_.tags)
        with _torch_lock:
            self.network_.move_to(self.device)
            # A pretrained classifier learnt from headlines in upper case, and does best on those.
            scores = self.network_.log_probabilities(tokens, truecase=fine_tuned)
        probabilities = softmax(scores / (TEMPERATURE if fine_tuned else 1), axis=1)
        potentials = tag_set.potentials(probabilities, tokens.opens, strict=fine_tuned)
        transitions = legal_transitions(*roles_and_labels(len(self.labels)))
        decode_potentials(potentials, tokens.sentence_bounds, transitions, output)

    def state(self) -> State:
        learnt = {"network": self.network_.state(), "fine_tuned": self.is_fine_tuned_}
        return {**super().state(), "source": self.source, **learnt}

    def _load_state(self, state: State) -> None:
        self.source, self.is_fine_tuned_ = str(state["source"]), bool(state["fine_tuned"])
        self.network_ = Network.restore(state["network"])
        require_valid(TagSet.of(self.network_.tags).labels == self.labels)
