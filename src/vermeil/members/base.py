"""What the built-in members share: work in batches, and labels that can be renamed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.corpus import BATCH_CHARACTERS
from vermeil.corpus.relabelling import known_labels
from vermeil.members.relabelling import relabelled


class BatchMember(ABC):
    """A member that hands in its layer batch by batch, so that a run can resume."""

    name: str
    learns = False
    slow = True
    gives_candidates = False
    batch_characters = BATCH_CHARACTERS  # for a slow member, what an interruption may lose
    renaming: Mapping[str, str] = {}  # from its own labels; to "" drops one
    labels: Sequence[str] = ()  # those it votes on, after renaming; by default all that it knows

    @abstractmethod
    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        """A layer over each batch, in its own labels.

        `model_folder` is a place for what it learns from this gold, and may hold it already.
        """

    def batches_of(self, text: Corpus) -> list[Corpus]:
        return list(text.batches(self.batch_characters)) if self.slow else [text]

    def own_labels(self, layer: Corpus) -> set[str]:
        return known_labels(layer)

    def finished(self, layer: Corpus) -> Corpus:
        """The whole layer in the corpus's labels. This follows storage, so renaming reruns nothing."""
        own = self.own_labels(layer)
        return relabelled(layer, self.renaming, self.labels, own, add_scores=self.gives_candidates)

    def annotate(self, text: Corpus, gold: Corpus) -> Corpus:
        return self.finished(Corpus.concat(self.layers(self.batches_of(text), gold, None)))
