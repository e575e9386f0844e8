"""The student, its word features, and the baseline that it has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus
from vermeil.corpus.sampling import sample_documents
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.feedback import muted, progress
from vermeil.members import Member, word_vectors
from vermeil.parallel import ordered_map
from vermeil.taggers import TrainingData
from vermeil.taggers.crf.tagger import CRF, DEFAULT_SETTINGS
from vermeil.taggers.features.lexicon import english_lexicon, english_words, is_english
from vermeil.taggers.features.vectors import WordVectors
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.features.word_statistics import MAX_RAW_CHARACTERS, learn_word_statistics
from vermeil.workflows.silver.estimate import FoldResult, Folds, fold_sample
from vermeil.workflows.silver.overlap import SilverInputs

# Small or noisy training data needs shorter first steps and more dropout.
NOISY_DATA_SETTINGS = DEFAULT_SETTINGS._replace(damping=0.1, dropout=0.4)
MAX_STUDENT_CHARACTERS = 6_000_000  # This bounds the student's training time.
_MAX_SOURCE_CHARACTERS = 2_500_000
_MAX_WORDS_WITH_VECTORS = 60_000
_GOLD_SHARE = 0.06  # A small gold is repeated until it is about this share of the silver.
_MAX_GOLD_REPEATS = 5


@progress("Learning word features")
def learn_raw_word_features(
    inputs: SilverInputs, members: Sequence[Member | str], seed: int
) -> WordFeatures:
    """Return the word features that the teachers and the student share. They use no labels.

    They come from the raw text, the English lexicon if it fits, and the first member that has
    word vectors. The gold's text is left out, so that held-out gold is as new as any other text.
    """
    sample = sample_documents(inputs.raw, MAX_RAW_CHARACTERS, seed)
    tokens = segment(sample, inputs.overlap.conventions).split_unspaced_words()
    annotated = inputs.annotated
    english = is_english(segment(next(annotated.batches())) if len(annotated) else tokens)
    features = WordFeatures(
        english_lexicon() if english else None, learn_word_statistics(tokens, seed)
    )
    member = next((member for member in members if hasattr(member, "word_vectors")), None)
    if member is None or isinstance(member, str):
        return features
    commonest = np.argsort(-tokens.vocabulary.counts, kind="stable")[:_MAX_WORDS_WITH_VECTORS]
    words = [tokens.words[word] for word in commonest.tolist()]
    # The student needs vectors most for the words that the raw text lacks.
    words = list(dict.fromkeys(words + (english_words() if english else [])))
    if (vectors := word_vectors(member, words)) is None:
        return features
    pieces = [f" {word}" for word in words]  # The space marks a piece that starts a word.
    return replace(features, pretrained=WordVectors.reduced(pieces, vectors))


def student_training_text(targets: Corpus, source: Corpus, seed: int) -> Corpus:
    """Return a sample of the silver targets, and as much of the source as there is room for."""
    targets = sample_documents(targets, MAX_STUDENT_CHARACTERS, seed)
    room = min(_MAX_SOURCE_CHARACTERS, MAX_STUDENT_CHARACTERS - targets.size)
    return Corpus.concat([targets, sample_documents(source, room, seed)])


def with_repeated_gold(gold: Corpus, silver: Corpus) -> TrainingData:
    """Return training data in which a small gold is repeated, so the silver does not drown it."""
    repeats = int(np.clip(_GOLD_SHARE * silver.size / max(gold.size, 1), 1, _MAX_GOLD_REPEATS))
    return TrainingData(Corpus.concat([gold] * repeats), silver)


def train_student(gold: Corpus, silver: Corpus, word_features: WordFeatures, seed: int) -> CRF:
    """Train one CRF on the gold and on the probabilities of the silver."""
    features = word_features.without_singletons()
    student = CRF(seed, word_features=features, settings=NOISY_DATA_SETTINGS)
    with muted():
        return student.fit(with_repeated_gold(gold, silver))


@dataclass(frozen=True, eq=False)
class Baseline:
    """The best model that the user would get without silver. It is trained only when needed.

    Attributes:
        gold: The gold or, where there is none, the source.
        word_features: The features that were already learnt from `raw`.
    """

    gold: Corpus
    raw: Corpus
    folds: Folds
    word_features: WordFeatures
    seed: int
    jobs: int | None

    @cached_property
    def model(self) -> CRF:
        """The model that `vermeil train --raw` gives, with the student's pretrained vectors."""
        with muted():
            model = CRF(self.seed, vectors=self.word_features.pretrained)
            return model.fit(TrainingData(self.gold, raw=self.raw.unannotated()))

    @cached_property
    def fold_results(self) -> list[FoldResult]:
        """What a model finds that is trained without each fold. All share the word features."""
        features = self.word_features.without_singletons()
        folds, raw = self.folds, fold_sample(self.raw, self.seed)

        def run_fold(held: Bools) -> FoldResult:
            training = folds.gold[~held]
            with muted():
                model = CRF(self.seed, word_features=features).fit(TrainingData(training))
            return FoldResult.from_model(model, training, raw, folds.gold[held], folds.groups[held])

        return list(ordered_map(run_fold, folds.held_out, self.jobs))
