"""Training that goes on when a small draw, or a timid committee, leaves no span to learn from."""

from typing import Self

from vermeil.corpus import Corpus, SpanTable
from vermeil.taggers import Tagger, TrainingData
from vermeil.taggers.model_state import State


class Silent(Tagger):
    """What any tagger would learn from text with no spans."""

    name = "silent"

    def fit(self, data: TrainingData) -> Self:
        return self

    def find_spans(self, batch: Corpus) -> SpanTable:
        return SpanTable.build()

    def state(self) -> State:
        return {}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls()


def trained(tagger: Tagger, data: TrainingData) -> Tagger:
    return tagger.fit(data) if len(data.gold.spans) else Silent()
