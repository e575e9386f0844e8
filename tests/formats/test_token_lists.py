"""Token lists that are cut out of a line read just as they do when the whole line is parsed."""

import json
import random

import orjson
import pytest

import vermeil
from vermeil import InputError
from vermeil.formats.native import from_records
from vermeil.formats.native.token_lists import parse_with_tokens

PAIRS = [[0, 3], [4, 8], [8, 9]]
USUAL = {"text": "Ada left.", "tokens": PAIRS, "pos": ["NNP", '"', "é\\"], "spans": []}
UNUSUAL = [
    {"meta": {"tokens": [[0, 1]], "pos": ["X"]}, **USUAL},
    {"text": "Ada left.", "meta": {"tokens": PAIRS}},
    {**USUAL, "text": 'Ada "tokens":[[0,1]], "pos":["X"]'},
    {'a"tokens': [[0, 1]], **USUAL},
    {**USUAL, "pos": ["]", "[", '"]']},
    {**USUAL, "pos": None, "sentences": [[0, 9]]},
    {**USUAL, "tokens": ["Ada", "left", "."]},
    {**USUAL, "tokens": [[0.0, 3], ["4", 8], [8, 9]]},
    {"text": "", "tokens": [], "pos": []},
    {"text": "Ada", "tokens": 1, "spans": [[0, 3, "PER"]]},
]


def outcome(read):
    try:
        return list(read())
    except (InputError, orjson.JSONDecodeError):
        return "refused"


def parse(lines):
    return list(map(orjson.loads, lines))


def check(path, lines):
    path.write_text("\n".join(lines), "utf-8")
    found = outcome(lambda: vermeil.read(path, from_format="jsonl"))
    assert found == outcome(lambda: from_records(parse(lines), {}, "")), lines
    return found


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_usual_lists_are_cut_out(tmp_path, separators):
    records = [USUAL, {"text": "Raw."}, {"text": "Ada left.", "tokens": PAIRS}]
    lines = [json.dumps(record, separators=separators) for record in records]
    rest, tokens = parse_with_tokens(lines, parse)
    assert len(tokens) == 6 and rest[0] == {"text": "Ada left.", "spans": []}
    assert list(check(tmp_path / "a.jsonl", lines)[0].pos) == USUAL["pos"]


@pytest.mark.parametrize("record", UNUSUAL)
def test_look_alikes_are_not_mistaken_for_them(tmp_path, record):
    assert check(tmp_path / "a.jsonl", [json.dumps(USUAL), json.dumps(record)]) != "refused"


def test_a_damaged_list_is_refused_or_read_as_json_says(tmp_path):
    line, draw = orjson.dumps(USUAL).decode(), random.Random(0)
    refused = 0
    for _ in range(150):
        at = draw.randrange(line.index("[["), line.index(',"spans'))
        damaged = line[:at] + draw.choice(["", *'[]," 01-\\']) + line[at + draw.randrange(2) :]
        refused += check(tmp_path / "a.jsonl", [line, damaged]) == "refused"
    assert 50 < refused < 145
