"""The raw text to choose from, held in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vermeil.arrays import Floats
from vermeil.corpus import Corpus, Region
from vermeil.feedback import count_noun, log

MOST_CHARACTERS = 250_000_000


@dataclass(frozen=True, eq=False)
class Pool:
    """Batches of documents, each document with a random number from 0 to `share`."""

    held: list[Corpus]
    lots: list[Floats]
    share: float  # of the input that is here

    @classmethod
    def gather(cls, batches: Iterable[Corpus], seed: int, most: int = MOST_CHARACTERS) -> "Pool":
        """All the documents or, past `most` characters, a random sample of them."""
        random = np.random.default_rng([seed, 0])
        pool, size, documents = cls([Corpus.of_texts([])], [np.zeros(0)], 1.0), 0, 0
        for batch in batches:
            documents += len(batch)
            lots = random.random(len(batch))
            kept = lots < pool.share
            pool.held.append(replace(batch.unannotated(), asked=_offers(batch))[kept])
            pool.lots.append(lots[kept])
            size += int(pool.held[-1].base[-1])
            while size > most and pool.documents > 1:
                pool = pool._thinned(0.8)
                size = pool.characters
        if pool.share < 1:
            log.info(
                f"Choosing among a random {pool.documents:,} of the {count_noun(documents, 'document')}."
            )
        return pool

    def _thinned(self, factor: float) -> "Pool":
        share = self.share * factor
        for i, lots in enumerate(self.lots):  # in place, so that the text is never held twice
            self.held[i], self.lots[i] = self.held[i][lots < share], lots[lots < share]
        return replace(self, share=share)

    @property
    def documents(self) -> int:
        return sum(map(len, self.held))

    @property
    def characters(self) -> int:
        return sum(int(batch.base[-1]) for batch in self.held)

    def batches(self) -> Iterator[Corpus]:
        """Fresh views, so that what is computed on a batch is let go with it."""
        return map(replace, self.held)

    def sample(self, characters: int) -> Corpus:
        """Random documents, at least one, of about so many characters in all."""
        share = self.share * characters / max(self.characters, 1)
        share = max(share, min((lots.min() for lots in self.lots if len(lots)), default=0))
        return Corpus.concat(b[lots <= share] for b, lots in zip(self.held, self.lots, strict=True))


def _offers(batch: Corpus) -> list[Sequence[Region] | None]:
    """An earlier selection offers only what it asks. What annotators were asked limits nothing."""
    return [
        None if done else own
        for done, own in zip(batch.annotated.tolist(), batch.asked, strict=True)
    ]
