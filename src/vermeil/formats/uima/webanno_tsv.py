"""WebAnno TSV 3, which has a row for each token and a column for each feature of each layer.

Offsets count UTF-16 units. The file does not store what lies between sentences, so line breaks
fill those gaps.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from vermeil.corpus import Document
from vermeil.files.limits import MAX_DOCUMENT_CHARACTERS
from vermeil.files.source import Source
from vermeil.formats.shared.standoff import Pair
from vermeil.formats.uima.cas import SENTENCE, TOKEN, CasAnnotation, to_document

_FIRST_FEATURE_COLUMN = 3
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r"}
_STACKED_VALUE = re.compile(r"(?:\\.|[^\\|])+")
_VALUE_AND_NUMBER = re.compile(r"((?:\\.|[^\\])*?)(?:\[(\d+)\])?")


@dataclass(frozen=True)
class _SpanLayer:
    type: str
    columns: dict[str, int]  # of each feature; a layer without features has one with no name


def _unescape(text: str) -> str:
    return re.sub(r"\\([tnr\\\[\]|_;*]|->)", lambda found: _ESCAPED.get(found[1], found[1]), text)


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


class _TsvDocument:
    """Collects the text and the annotations from the lines of a file."""

    def __init__(self, source: Source):
        self.source = source
        self.layers: list[_SpanLayer] = []
        self.link_columns: list[int] = []  # the first column of each relation or chain layer
        self.width = _FIRST_FEATURE_COLUMN
        self.pieces: list[str] = []
        self.length = 0
        self.sentence_lines: list[str] = []
        self.annotations: dict[object, CasAnnotation] = {}

    def declare_layer(self, line: str) -> None:
        kind, _, declaration = line.partition("=")
        name, *features = declaration.strip().split("|")
        columns = {feature: self.width + i for i, feature in enumerate(features or [""])}
        if kind == "#T_SP":
            # A slot takes two columns, for its roles and for its targets, and neither is a label.
            slots = {at for feature, at in columns.items() if feature.startswith("ROLE_")}
            plain = {f: at for f, at in columns.items() if not slots & {at, at - 1}}
            self.layers.append(_SpanLayer(name, plain))
        else:
            self.link_columns.append(self.width)
        self.width += len(features) or 1

    def add_row(self, cells: list[str]) -> None:
        if len(cells) < _FIRST_FEATURE_COLUMN or not re.fullmatch(r"\d+-\d+", cells[1]):
            raise ValueError("a row must start with a number, offsets and a token, divided by tabs")
        start, end = map(int, cells[1].split("-"))
        if self.sentence_lines:
            self._add_sentence(start)
        if end > self.length:
            raise ValueError(f"the token {cells[2]!r} lies outside the #Text of its sentence")
        is_part_of_token = "." in cells[0]
        if not is_part_of_token:
            self._add(CasAnnotation(TOKEN, (start, end), {}))
        cells += ["_"] * (self.width - len(cells))
        for layer in self.layers:
            self._add_spans(layer, cells, (start, end))
        links = sum(cells[column] != "_" for column in self.link_columns)
        self.source.note("Left out {}", "relation", links)

    def _add(self, annotation: CasAnnotation) -> None:
        self.annotations[len(self.annotations)] = annotation

    def _add_sentence(self, start: int) -> None:
        """Place the sentence at its first token's offset."""
        if not self.length <= start <= MAX_DOCUMENT_CHARACTERS:
            raise ValueError(
                f"a sentence cannot start at {start}, after one that ends at {self.length}"
            )
        text = "\n".join(self.sentence_lines).strip(" \t")
        gap = start - self.length
        self.pieces += ["\n" * min(gap, 2) + " " * (gap - 2), text]
        self.length, self.sentence_lines = start + _utf16_length(text), []
        self._add(CasAnnotation(SENTENCE, (start, self.length), {}))

    def _add_spans(self, layer: _SpanLayer, cells: list[str], offsets: Pair) -> None:
        """Add a row's stacked annotations. One that has a number may continue an earlier row's."""
        stacks = [_STACKED_VALUE.findall(cells[column]) for column in layer.columns.values()]
        for depth in range(max(map(len, stacks), default=0)):
            values = {
                feature: found
                for feature, stack in zip(layer.columns, stacks, strict=True)
                if depth < len(stack)
                and stack[depth] != "_"
                and (found := _VALUE_AND_NUMBER.fullmatch(stack[depth]))
            }
            if not values:
                continue
            features = {
                name: _unescape(found[1]) for name, found in values.items() if found[1] != "*"
            }
            annotation = CasAnnotation(layer.type, offsets, features)
            if number := next((found[2] for found in values.values() if found[2]), None):
                first = self.annotations.get((layer.type, number), annotation)
                bounds = (*(first.offsets or ()), *offsets)
                self.annotations[layer.type, number] = replace(
                    first, offsets=(min(bounds), max(bounds))
                )
            else:
                self._add(annotation)


def read(source: Source) -> Iterator[Document]:
    document = _TsvDocument(source)
    for number, line in source.lines():
        with source.expecting("WebAnno TSV 3", number):
            if line.startswith("#Text="):
                document.sentence_lines.append(_unescape(line.removeprefix("#Text=")))
            elif line.startswith(("#T_SP=", "#T_CH=", "#T_RL=")):
                document.declare_layer(line)
            elif line.strip() and not line.startswith("#"):
                document.add_row(line.rstrip("\t ").split("\t"))
    yield to_document("".join(document.pieces), document.annotations.values(), source)
