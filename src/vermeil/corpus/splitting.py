"""The grouped splitter: finds related documents, and keeps each group on one side of a split.

Names recur within a document and among its copies, so a model that is tested on text from a group
that it was trained on looks better than it is.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array

from vermeil.arrays import Bools, Floats, Hashes, Ints, ranges, run_bounds, run_numbers
from vermeil.compiled import kernel
from vermeil.compiled.hashing import number_keys
from vermeil.corpus.corpus import Corpus
from vermeil.corpus.duplicates import NormalisedWords, duplicate_clusters, normalised_words
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.corpus.table import SpanTable

_EXCERPT_ID = re.compile(r"(.*?)((?:#[0-9]{1,12}){1,4})", re.DOTALL)
_DOMINANT_SHARE = 0.4  # A group with more of the text than this prevents an even split.
_MAX_LINE_CHARACTERS = 500  # A longer text is a document in its own right.
_MIN_SHARE_OF_LINES = 0.6  # With fewer lines, the short texts are just short documents.

# These recover the articles of a file that was saved with one sentence on each line.
_COHESION_WINDOWS = (1, 3, 8, 20)  # Words are expected to recur within so many lines.
_MIN_Z_SCORE = 3.0  # With less evidence of cohesion, the lines count as independent.
# Lines that were sampled from many articles, and kept in order, cohere too. They stay below this.
_MIN_COHESION = 0.17
_MAX_ARTICLE_LINES = 200
_CONCENTRATION = 2000.0  # The Dirichlet prior, in words. The lower, the more an article repeats.
_BOUNDARY_COST = 6.0  # Each new article must gain this much log-likelihood.


def document_groups(corpus: Corpus, neighbours: bool = False) -> Ints:
    """Return a group number for each document, counted from 0 in order of first appearance.

    Near-duplicates share a group, and so do the `DOCUMENT#START` excerpts of one document. Two
    documents whose excerpts have only a little in common, such as a byline, stay apart. None of
    this depends on the order of the corpus.

    With `neighbours`, consecutive short texts that read as one article share a group too. The
    number of groups is then an estimate of the number of independent documents.
    """
    if not len(corpus):
        return np.zeros(0, np.int64)
    words = normalised_words(corpus.texts)
    source = _source_documents(corpus)
    groups = _merge_duplicates(corpus, source, duplicate_clusters(words))
    if neighbours:
        groups = _merge_neighbours(corpus, words, groups, source)
    return _number_by_first_appearance(groups)


def assign_folds(groups: Ints, folds: int, seed: int = 0, weights: Floats | None = None) -> Ints:
    """Return a fold number for each item, such that no group is divided.

    The folds get about equal shares of `weights` (one for each item, by default 1). With fewer
    groups than folds, each group is a fold and the highest fold numbers are not used.
    """
    group = np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(group, weights).astype(float)
    # Large groups go first, so that small ones can even out the folds. The jitter lets the seed
    # matter when all the sizes differ.
    jitter = np.random.default_rng(seed).uniform(0.5, 1, len(totals))
    order = np.lexsort((jitter, -totals * jitter))
    loads, chosen = [(0.0, 0, fold) for fold in range(folds)], []
    for total in totals[order].tolist():
        load, count, fold = loads[0]
        heapq.heapreplace(loads, (load + total, count + 1, fold))
        chosen.append(fold)
    return np.array(chosen, np.int64)[np.argsort(order)][group]


def hold_out(corpus: Corpus, sizes: Sequence[int], seed: int) -> Ints:
    """Return a part number for each document, such that no group is divided.

    Part `i` gets `sizes[i]` distinct texts, and a last part gets the rest. Groups are drawn at
    random, and those that do not fit are skipped. A part into which none fits gets the smallest.
    The order of the corpus does not matter.
    """
    groups = document_groups(corpus)

    def random_key(text: tuple[int, int]) -> bytes:
        """Shuffle by a hash of the seed and the fingerprint, which no row number affects."""
        return blake2b(b"%d %d" % (seed, text[0]), digest_size=8).digest()[::-1]

    distinct = set(zip(corpus.fingerprints.tolist(), groups.tolist(), strict=True))
    texts = sorted(distinct, key=random_key)
    group_sizes = Counter(group for _, group in texts)
    left = list(group_sizes)
    parts = np.full(len(left), len(sizes))
    for part, size in enumerate(sizes):
        room, skipped = size, []
        for group in left:
            if group_sizes[group] <= room:
                parts[group], room = part, room - group_sizes[group]
            else:
                skipped.append(group)
        if room == size > 0 and skipped:
            skipped.remove(smallest := min(skipped, key=group_sizes.__getitem__))
            parts[smallest] = part
        left = skipped
    return parts[groups]


def is_dominant(corpus: Corpus, groups: Ints) -> Bools:
    """Return whether each document's group has so much of the text that no split could be even."""
    return np.bincount(groups, corpus.lengths)[groups] > _DOMINANT_SHARE * corpus.lengths.sum()


def cut_into_sections(corpus: Corpus, divided: Bools, characters: int) -> tuple[Corpus, SpanTable]:
    """Cut the `divided` documents into sections. Return the new corpus and each text's origin.

    This is the last resort for a corpus that is one or two enormous documents. A section is a run
    of sentences of about `characters`. It has no id, so it counts as a document of its own.
    """
    tokens = segment(corpus)
    sentences = tokens.join_sentences_across(*tokens.token_ranges(corpus.spans)).sentence_table()
    block = np.where(divided[sentences.doc], sentences.start // characters, 0)
    opens = np.append(True, (np.diff(block) != 0) | (np.diff(sentences.doc) != 0))[: len(block)]
    places = replace(sentences[opens], end=sentences.end[np.roll(opens, -1)])
    ids = [None if divided[doc] else corpus.ids[doc] for doc in places.doc.tolist()]
    return replace(cut(corpus, places), ids=ids), places


def _number_by_first_appearance(groups: Ints) -> Ints:
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[group]


def _source_documents(corpus: Corpus) -> Ints:
    """Return, for each document, the index of the first excerpt of the same source, or its own."""
    excerpts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for doc, given in enumerate(corpus.ids):
        if given and "#" in given and (parts := _EXCERPT_ID.fullmatch(given)):
            excerpts[parts[1]].append((sum(map(int, parts[2].split("#")[1:])), doc))
    source, first_excerpt = np.arange(len(corpus)), {}
    for name, members in excerpts.items():
        places = sorted(dict(members).items())
        # Ids such as `tweets#1` and `tweets#2` count lines: as offsets, they would overlap.
        overlaps = sum(b - a < len(corpus.texts[doc]) / 2 for (a, doc), (b, _) in pairwise(places))
        if 2 * overlaps < len(places):
            first_excerpt[name] = members[0][1]
            source[[doc for _, doc in members]] = first_excerpt[name]
    for doc, given in enumerate(corpus.ids if first_excerpt else ()):
        if given in first_excerpt:
            source[doc] = first_excerpt[given]
    return source


def _merge_duplicates(corpus: Corpus, source: Ints, cluster: Ints) -> Ints:
    """Join each source to a larger one that has near-duplicates of at least half of its text."""
    n, sizes = len(corpus), corpus.lengths + 1
    source_sizes, tie_break = np.bincount(source, sizes, n), np.zeros(n, np.uint64)
    np.add.at(tie_break, source, corpus.fingerprints)
    ranked = np.lexsort((tie_break, -source_sizes))
    rank = np.argsort(ranked)[source]
    holder = np.full(n, n)
    np.minimum.at(holder, cluster, rank)
    shared = coo_array((sizes, (rank, holder[cluster])), (n, n))
    shared.sum_duplicates()
    joins = 2 * shared.data >= source_sizes[ranked][shared.row]
    parent = np.arange(n)
    np.minimum.at(parent, shared.row[joins], shared.col[joins])
    while (parent != (grandparent := parent[parent])).any():
        parent = grandparent
    return parent[rank]


def _merge_neighbours(corpus: Corpus, words: NormalisedWords, groups: Ints, source: Ints) -> Ints:
    """Join consecutive lines that read as one article.

    A repeated line goes with its first occurrence, so that it does not tie articles together.
    """
    groups = _number_by_first_appearance(groups)
    first = np.unique(groups, return_index=True)[1]
    is_excerpt = np.bincount(source)[source] > 1
    is_whole = is_excerpt | (corpus.lengths > _MAX_LINE_CHARACTERS)
    lines = first[~is_whole[first]]
    if len(lines) < _MIN_SHARE_OF_LINES * len(first):
        return groups
    start, end = words.bounds[lines], words.bounds[lines + 1]
    merged = np.arange(len(first))
    runs = _find_articles(words.hashes[ranges(start, end)], run_bounds(end - start))
    merged[groups[lines]] = len(first) + runs
    return merged[groups]


def _find_articles(words: Hashes, bounds: Ints) -> Ints:
    """Return an article number for each line. Line `i` has `words[bounds[i] : bounds[i + 1]]`.

    If neighbours share few more words than shuffled lines would, each line is an article. Otherwise
    the lines are divided by Bayesian topic segmentation (Eisenstein and Barzilay 2008).
    """
    lines = len(bounds) - 1
    if lines < 2 or not len(words):
        return np.arange(lines)
    occurrences = number_keys(words)[0].astype(np.int64) * lines + run_numbers(bounds)
    word, line = np.divmod(np.unique(occurrences), lines)
    windows = (window for window in _COHESION_WINDOWS if window <= max(lines // 6, 1))
    strength, z_score = np.max([_cohesion(word, line, lines, window) for window in windows], axis=0)
    if strength < _MIN_COHESION or z_score < _MIN_Z_SCORE:
        return np.arange(lines)
    by_line = word[np.argsort(line, kind="stable")]
    line_bounds = run_bounds(np.bincount(line, minlength=lines))
    concentration = min(_CONCENTRATION, len(word) / 2)
    prior = concentration * np.bincount(word) / len(word)
    return (
        np.cumsum(_article_starts(by_line, line_bounds, prior, concentration, _BOUNDARY_COST)) - 1
    )


def _cohesion(word: Ints, line: Ints, lines: int, window: int) -> tuple[float, float]:
    """Compare how often words recur within `window` lines with how often they would if shuffled.

    Return the excess as a share of the most that is possible, and as a z-score.
    `word` and `line` list the occurrences, sorted by word and then by line.
    """
    frequency = np.bincount(word)
    recurs = (np.diff(word) == 0) & (np.diff(line) <= window)
    observed = np.bincount(word[1:][recurs], minlength=len(frequency))
    missed = np.prod([np.maximum(1 - frequency / (lines - i), 0) for i in range(window)], axis=0)
    expected, variance = (frequency - 1) * (1 - missed), (frequency - 1) * (1 - missed) * missed
    weight = np.log(lines / frequency) ** 2
    # Two lines that share one word often share several, which doubles the variance or so.
    spread = np.sqrt(2 * weight**2 @ variance)
    excess, possible = weight @ (observed - expected), weight @ (frequency - 1 - expected)
    return (excess / possible, excess / spread) if spread else (0.0, 0.0)


@kernel
def _article_starts(
    words: Ints, bounds: Ints, prior: Floats, concentration: float, boundary_cost: float
) -> Ints:
    """Return 1 for each line that starts an article in the most likely segmentation.

    The words of an article follow a Dirichlet-multinomial, and dynamic programming finds the best
    boundaries.
    """
    lines = len(bounds) - 1
    best, previous = np.full(lines + 1, -np.inf), np.zeros(lines + 1, np.int64)
    best[0] = 0.0
    counts = np.zeros(len(prior), np.int64)
    for first in range(lines):
        score, last = best[first] - boundary_cost, min(first + _MAX_ARTICLE_LINES, lines)
        for line in range(first, last):
            for i in range(bounds[line], bounds[line + 1]):
                seen = i - bounds[first]
                score += np.log((counts[words[i]] + prior[words[i]]) / (seen + concentration))
                counts[words[i]] += 1
            if score > best[line + 1]:
                best[line + 1], previous[line + 1] = score, first
        for i in range(bounds[first], bounds[last]):
            counts[words[i]] = 0
    starts = np.zeros(lines, np.int64)
    while lines > 0:
        lines = previous[lines]
        starts[lines] = 1
    return starts
