"""What the teachers and the student know of words before any training. No labels go into it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.segmentation.conventions import Conventions
from vermeil.corpus.segmentation.tokens import segment
from vermeil.members import Member, word_vectors
from vermeil.taggers.features.lexicon import english_lexicon, english_words, is_english
from vermeil.taggers.features.vectors import WordVectors
from vermeil.taggers.features.word_features import WordFeatures
from vermeil.taggers.features.word_statistics import learn_word_statistics

_MOST_INHERITED_WORDS = 60_000


def learn_words(
    text: Corpus, gold: Corpus, conventions: Conventions, members: Sequence[Member], seed: int
) -> WordFeatures:
    """From the text itself, the English lexicon if it fits, and the first member with word vectors.

    The gold's text is left out of the statistics, so that held-out gold is as new as any text.
    """
    tokens = segment(text, conventions).by_character_where_unspaced()
    english = is_english(segment(next(gold.batches())) if len(gold) else tokens)
    word_features = WordFeatures(
        english_lexicon() if english else None, learn_word_statistics(tokens, seed)
    )
    teacher = next((member for member in members if hasattr(member, "word_vectors")), None)
    if teacher is None:
        return word_features
    commonest = np.argsort(-tokens.vocabulary.counts, kind="stable")[:_MOST_INHERITED_WORDS]
    words = [tokens.words[word] for word in commonest.tolist()]
    # Words that the raw text lacks are where the student needs the teacher most.
    words = list(dict.fromkeys(words + (english_words() if word_features.lexicon else [])))
    vectors = word_vectors(teacher, words)
    return (
        word_features
        if vectors is None
        else replace(word_features, pretrained=WordVectors.reduced(words, vectors))
    )
