"""JSON rows with a list of tokens and a list of tags, as `Dataset.to_json` writes them."""

from collections.abc import Iterator

from vermeil.corpus import Corpus
from vermeil.files.source import Source
from vermeil.formats.huggingface import rows
from vermeil.formats.shared import json_records


def read(source: Source) -> Iterator[Corpus]:
    return rows.corpora_of((row for _, row in json_records.records(source)), {}, source.placing())
