"""Spans' other fields act the same whether they are held as dictionaries or as JSON."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import vermeil
from vermeil import Corpus
from vermeil.corpus.table import EncodedExtras, SpanTable


@pytest.mark.parametrize("encoded", [False, True])
def test_other_fields_of_spans_survive_writing_and_pickling(tmp_path, encoded):
    fields = [{"a": '}{"\\', "b": {"c": [{}, "é,\n,"]}}, None, {"rule": "x"}]
    extras = EncodedExtras.of(fields) if encoded else np.array(fields, object)
    table = SpanTable.build([0] * 4, range(4), range(1, 5), [0] * 4, ["X"])
    rows = np.array([2, 0, 1, 0])
    corpus = Corpus.of(["text"]).with_spans(replace(table, extras=extras[rows]))
    vermeil.write(corpus, tmp_path / "a.jsonl")
    copies = vermeil.read(tmp_path / "a.jsonl"), pickle.loads(pickle.dumps(corpus))
    for copy in (corpus, *copies, Corpus.concat([corpus, corpus])):
        assert [span.extras for span in copy[0].spans] == [fields[row] for row in rows]
    assert corpus.spans.extras[0] == {"rule": "x"}
