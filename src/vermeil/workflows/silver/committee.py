"""Who sits on the committee, and what each member learns from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import Spellings, known_labels, renamed
from vermeil.feedback import muted
from vermeil.members import Member, gives_candidates, is_slow, learns, member_from, run_member
from vermeil.members.protocol import segments_like_gold
from vermeil.members.trained import TaggerMember
from vermeil.taggers import TrainingData
from vermeil.taggers.classic.grammar import GrammarChunker
from vermeil.taggers.classic.transformation import TransformationChunker
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.workflows.silver.sampling import sample
from vermeil.workflows.silver.teachers import Teacher, best_guess

DEFAULT = "default"
SOURCE_CRF = "source-crf"
_PAPER = ("hmm", "maxent", "svm", "transformation", "barrier")
_TRUST_IN_RULES = 0.9  # they overrule a trained model only where it is in doubt
_MOST_SOURCE_CHARACTERS = 1_500_000


@dataclass(frozen=True, eq=False)
class Seat:
    name: str  # unique on the committee
    member: Member
    source: Corpus  # out-of-domain gold, which it learns from beside any gold that it is given
    uses_gold: bool
    trust: float  # its weight where there is no gold to weigh it on
    labels: Sequence[str]  # the task's, in whose spelling its own are given

    @property
    def is_refitted(self) -> bool:
        """Whether it is trained again for each fold."""
        return self.uses_gold and not is_slow(self.member)

    def label(self, text: Corpus, gold: Corpus, store: Path | None = None) -> Corpus:
        layer = run_member(self.member, text, self.training(gold), store)
        spellings, own = Spellings(self.labels), sorted(known_labels(layer))
        if any(spellings.of(label) != label for label in own):
            layer = renamed(layer, spellings.of, own)[0]
        return replace(layer, name=self.name, annotators=[self.name] * len(layer))

    def stands_by(self, layer: Corpus) -> Corpus:
        """Its layer without the improbable candidates that some members include."""
        return best_guess(layer) if gives_candidates(self.member) else layer

    def training(self, gold: Corpus) -> Corpus:
        sees_gold = self.uses_gold or segments_like_gold(self.member)
        parts = [self.source, gold] if sees_gold else [self.source]
        return Corpus.concat(part for part in parts if len(part))


def seat_committee(
    wanted: Sequence[Member | str],
    gold: Corpus,
    source: Corpus,
    word_features: WordFeatures,
    voting: bool,
    seed: int,
) -> list[Seat]:
    """`wanted` holds members, and DEFAULT for the committee that fits the task."""
    labels = set(gold.labels or source.labels)
    chunking = bool(labels & {"NP", "VP"})
    english_chunks = chunking and word_features.lexicon is not None
    nothing = gold[:0]

    def those_that_can_learn(*names: str) -> Iterator[Member]:
        # The hmm counts whole sentences, so it cannot use gold that was asked label by label.
        with muted():
            by_label = len(gold) > 0 and not TrainingData(gold).examples.asked.all()
        return (member_from(name, seed=seed) for name in names if not (name == "hmm" and by_label))

    def default_committee() -> Iterator[tuple[Member, Corpus]]:
        part_of_source = sample(source, _MOST_SOURCE_CHARACTERS, seed)
        if voting:
            for member in those_that_can_learn(
                *(_PAPER if english_chunks else ("crf", "hmm", "maxent"))
            ):
                yield member, part_of_source
            return
        if english_chunks:
            yield TaggerMember(GrammarChunker()), nothing
        if len(source):
            yield Teacher(SOURCE_CRF, word_features, seed, chunking), source
        if len(gold):  # without it nothing could weigh these, and equal weights would do harm
            yield Teacher("crf", word_features, seed, chunking), nothing
            for member in those_that_can_learn("hmm", "maxent"):
                yield member, nothing

    seated = [
        pair
        for member in wanted
        for pair in (default_committee() if isinstance(member, str) else [(member, source)])
    ]
    seats, taken = [], Counter[str]()
    for member, own_source in seated:
        tagger = member.tagger if isinstance(member, TaggerMember) else None
        if isinstance(tagger, TransformationChunker) and "NP" in labels and tagger.only is None:
            tagger.only = ("NP",)  # as GATE's chunker, which it stands for
        taken[member.name] += 1
        name = member.name if taken[member.name] == 1 else f"{member.name} ({taken[member.name]})"
        uses_gold = len(gold) > 0 and learns(member) and member.name != SOURCE_CRF
        trust = _TRUST_IN_RULES if isinstance(tagger, GrammarChunker) else 1.0
        seats.append(Seat(name, member, own_source, uses_gold, trust, sorted(labels)))
    return seats
