"""A probabilistic tagger that shares no code with the CRF, to test the workflows' interface."""

from collections import defaultdict

import numpy as np

from vermeil.taggers import ProbabilisticTagger
from vermeil.taggers.decoding.spans import (
    decode_potentials,
    legal_transitions,
    roles_and_labels,
    state_count,
)


def contexts(tokens):
    """Return two features for each token. Only the words that precede names are told apart."""
    words = [tokens.words[number] for number in tokens.vocabulary.ids]
    return [
        (
            f"after {before if before in ('met', 'near') else 'other'}",
            f"title {word.istitle() and not opens}",
        )
        for before, word, opens in zip(["", *words], words, tokens.opens, strict=False)
    ]


class WordTagger(ProbabilisticTagger):
    """Naive Bayes over the previous word and the token's capitalisation."""

    name = "word"

    def fit(self, data):
        self._record_training_data(data)
        examples = data.examples
        counts = defaultdict(lambda: np.zeros(state_count(len(self.labels))))
        rows = zip(contexts(examples.tokens), examples.state, examples.is_known, strict=True)
        for features, state, is_known in rows:
            for feature in ("prior", *features):
                counts[feature][state] += is_known
        self.counts = dict(counts)
        return self

    def _decode(self, tokens, output):
        prior = (self.counts["prior"] + 1e-3) / self.counts["prior"].sum()
        ratios = {name: (counts + prior) / prior for name, counts in self.counts.items()}
        odds = np.array([prior * ratios.get(a, 1) * ratios.get(b, 1) for a, b in contexts(tokens)])
        potentials = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
        transitions = legal_transitions(*roles_and_labels(len(self.labels)))
        decode_potentials(potentials, tokens.sentence_bounds, transitions, output)

    def state(self):
        return super().state() | {"counts": self.counts}

    def _load_state(self, state):
        self.counts = state["counts"]
