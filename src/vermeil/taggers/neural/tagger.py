"""The neural tagger, which is more accurate than the CRF and much slower."""

import threading
from typing import Any, Self

from scipy.special import softmax

from vermeil.corpus.tokens import Tokens
from vermeil.errors import InputError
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
from vermeil.taggers.neural.finetuning import fine_tune
from vermeil.taggers.neural.network import Network, torch
from vermeil.taggers.training_data import TrainingData

TEMPERATURE = 1.5  # Fine-tuning makes a network overconfident, so its scores are softened.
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

    def fit(self, data: TrainingData) -> Self:
        labels, examples = data.labels, data.examples
        with _torch_lock, torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            network = Network.load(self.source, iob_tags(labels))
            fine_tune(network, examples, self.epochs, self.rate, self.seed)
        self.network_, self.is_fine_tuned_ = network, True
        self._record_training_data(data)
        return self

    def _decode(self, tokens: Tokens, output: DecoderOutput) -> None:
        fine_tuned, tag_set = self.is_fine_tuned_, TagSet.of(self.network_.tags)
        with _torch_lock:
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
