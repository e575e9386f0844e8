"""Reads pretrained word vectors from an encoder's embedding table, or from a text file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from vermeil.corpus import Corpus
from vermeil.errors import InputError, UsageError, require
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName
from vermeil.files.source import Source, file_suffix
from vermeil.settings.files import ReadOptions
from vermeil.taggers.features.hub import choose_model, model_folder
from vermeil.taggers.features.vectors import WordVectors

# As features, these tables beat those of RoBERTa and XLM-R on development data.
ENGLISH_MODEL = "google-bert/bert-base-cased"
MULTILINGUAL_MODEL = "google-bert/bert-base-multilingual-cased"
MAX_WORDS = 250_000  # Only this many are read from a text file, which keeps a model under 50 MB.
_TEXT_SUFFIXES = (".txt", ".vec")
_BINARY_SUFFIXES = (".bin", ".ftz", ".kv", ".model", ".npy", ".safetensors", ".zip")


def load_vectors(name: PathName, text: Corpus) -> WordVectors:
    """Read the vectors that a user named.

    Args:
        name: "auto", an encoder's name on the Hugging Face hub, a folder that holds an encoder,
            or a text file of word2vec, GloVe or fastText.
        text: The text that the vectors are for. With "auto", its language decides.
    """
    if not os.fspath(name).strip():
        raise UsageError('`vectors=...` is empty. Give `vectors="auto"`, a name or a path.')
    name = choose_model(os.fspath(name), text, ENGLISH_MODEL, MULTILINGUAL_MODEL)
    path = Path(name).expanduser()
    if path.is_dir() or not (path.exists() or file_suffix(path) in _TEXT_SUFFIXES):
        return _read_encoder(model_folder(name, "vectors"), name)
    return _read_text_file(Source(path, ReadOptions()))


def _read_encoder(folder: Path, name: str) -> WordVectors:
    pieces = _piece_texts(_read_tokenizer(folder, name))
    tables = []
    for file in sorted(folder.glob("*.safetensors")):
        try:
            weights = safetensors.safe_open(file, "numpy")
        except safetensors.SafetensorError as error:
            cause = f"the weights are cut short or damaged ({error})"
            raise InputError.at(file, None, cause, "Copy or download the file again.") from error
        for key in weights.keys():  # noqa: SIM118
            shape = (table := weights.get_slice(key)).get_shape()
            if len(shape) == 2 and shape[0] >= len(pieces):
                tables.append(((shape[0], "embed" not in key, key), table))
    if not tables:
        cause = "no .safetensors file here has a vector for each entry of the vocabulary"
        raise InputError.at(name, None, cause, "Give an encoder that has a model.safetensors.")
    table = min(tables, key=lambda pair: pair[0])[1]
    if table.get_dtype() not in ("F16", "F32", "F64"):
        cause = f"the embeddings have the type {table.get_dtype()}, which NumPy cannot read"
        raise InputError.at(name, None, cause, "Save the model as float32 or float16.")
    return WordVectors.reduced(pieces, table)


def _read_tokenizer(folder: Path, name: str) -> Any:
    tokenizers = require("tokenizers", "vectors")
    readers = {
        "tokenizer.json": tokenizers.Tokenizer.from_file,
        "vocab.txt": tokenizers.BertWordPieceTokenizer,
    }
    file = next((folder / file for file in readers if (folder / file).is_file()), None)
    if file is None:
        cause = "this is not an encoder, as it has no tokenizer.json or vocab.txt"
        raise InputError.at(name, None, cause, "For a text file of vectors, name the file itself.")
    try:
        return readers[file.name](str(file))
    except Exception as error:  # The library raises no narrower class.
        cause = f"this is not a valid vocabulary ({error})"
        raise InputError.at(file, None, cause, "Copy or download the file again.") from error


def _piece_texts(tokenizer: Any) -> list[str]:
    """Return the text of each id, with a space before it if it starts a word.

    Each kind of tokeniser marks that in its own way, so every piece is decoded after a word.
    """
    before = tokenizer.encode("a", add_special_tokens=False).ids
    count, skipped = tokenizer.get_vocab_size(False), len(tokenizer.decode(before))
    texts = tokenizer.decode_batch([[*before, piece] for piece in range(count)])
    # A piece that holds only some of a character's bytes cannot be matched in text.
    return ["" if "\ufffd" in text else text[skipped:] for text in texts]


def _read_text_file(source: Source) -> WordVectors:
    """Read lines of a word and its numbers. A first line may give the size of the table."""
    if source.suffix in _BINARY_SUFFIXES:
        remedy = "Give the text file (.vec or .txt) of these vectors, or an encoder's folder."
        raise source.error(None, "this is not a text file of vectors", remedy)
    # Only spaces and tabs divide fields, because a word may hold any other white space.
    lines = (
        (number, [field for field in line.replace("\t", " ").split(" ") if field])
        for number, line in source.lines()
        if line.strip()
    )
    promised = dimensions = 0
    words: list[str] = []
    vectors = []
    for number, fields in lines:
        if not dimensions and len(fields) == 2 and all(map(str.isdecimal, fields)):
            promised, dimensions = map(int, fields)
            continue
        dimensions = dimensions or len(fields) - 1
        if len(words) == MAX_WORDS:
            log.warning(f"{source.name}: only the first {MAX_WORDS:,} words are used.")
            break
        vectors.append(_parse_vector(source, number, fields, dimensions))
        words.append(" " + " ".join(fields[:-dimensions]))
    if not words:
        raise source.error(None, "there are no vectors in this file", "Copy it again.")
    if len(words) < min(promised, MAX_WORDS):
        cause = f"the first line promises {count_noun(promised, 'word')}, and the file has {len(words):,}"
        raise source.error(None, cause, "Copy the file again, or correct its first line.")
    return WordVectors.reduced(words, vectors)


def _parse_vector(source: Source, line: int, fields: list[str], dimensions: int) -> Any:
    remedy = "Each line needs a word and the same count of numbers, with spaces between them."
    if dimensions < 2:
        raise source.error(line, "this does not start with a word and its vector", remedy)
    # A few words of GloVe hold spaces, so a field too many is an error only if it is a number.
    extra = fields[1:-dimensions]
    if len(fields) <= dimensions or (extra and _parse_numbers(extra[-1:]) is not None):
        cause = f"there are {len(fields) - 1} numbers where {dimensions} were expected"
        raise source.error(line, cause, remedy)
    if (vector := _parse_numbers(fields[-dimensions:])) is None:
        bad = next(field for field in fields[-dimensions:] if _parse_numbers([field]) is None)
        raise source.error(line, f"{bad[:40]!r} is not a number", remedy)
    return vector


def _parse_numbers(fields: list[str]) -> Any:
    """Return the fields as an array, or None unless they are all finite numbers."""
    try:
        numbers = np.array(fields, np.float32)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
