"""Command lines for OpenNLP's name finder with its default settings, and its input files.

It is given text that is already divided into sentences and tokens, which is in its favour.
"""

from pathlib import Path

import numpy as np

from vermeil import Corpus
from vermeil.corpus.segmentation.segmenter import segment


def _write_sentences(corpus: Corpus, path: Path) -> None:
    tokens = segment(corpus)
    words = np.array(tokens.words, object)[tokens.vocabulary.ids]
    first, last = tokens.token_ranges(corpus.spans)
    names = np.array([f"<START:{label}> " for label in corpus.spans.labels], object)
    words[first] = names[corpus.spans.label] + words[first]
    words[last - 1] += " <END>"
    endings = np.where(np.append(tokens.opens[1:], True), "\n", " ").astype(object)
    endings[tokens.doc_bounds[1:] - 1] = "\n\n"
    path.write_text("".join(words + endings), encoding="utf-8")


def training(gold: Corpus, work: Path) -> tuple[object, ...]:
    _write_sentences(gold, data := work / "opennlp-train.txt")
    options = ("-lang", "en", "-encoding", "UTF-8", "-data", data, "-model", work / "opennlp.bin")
    return "opennlp", "TokenNameFinderTrainer", *options


def tagging(raw: Corpus, work: Path) -> tuple[object, ...]:
    _write_sentences(raw, data := work / "opennlp-raw.txt")
    return "sh", "-c", 'exec opennlp TokenNameFinder "$0" < "$1"', work / "opennlp.bin", data
