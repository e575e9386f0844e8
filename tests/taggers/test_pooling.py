import numpy as np
import pytest

import vermeil
from vermeil import Corpus, Document, Span
from vermeil.api.demo import SAMPLE
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import UsageError
from vermeil.taggers import TrainingData, storage
from vermeil.taggers.crf.tagger import CRF
from vermeil.taggers.decoding.abbreviations import find_short_forms
from vermeil.taggers.decoding.pooling import labels_are_consistent, pool_in_documents
from vermeil.taggers.decoding.spans import TokenSpans


def pooled(texts, candidates, pool_labels=True):
    """Pool (first, last, label, probability) rows, and return each range's two probabilities."""
    first, last, label, score = np.array(candidates).reshape(-1, 4).T
    indices = (column.astype(np.int64) for column in (first, last, label))
    spans = TokenSpans(*indices, score.astype(np.float32))
    mentions = pool_in_documents(spans, segment(Corpus.of_texts(texts)), 2, pool_labels)
    places = zip(mentions.first.tolist(), mentions.last.tolist(), strict=True)
    return dict(zip(places, mentions.probability, strict=True))


def test_a_name_is_found_again_in_its_own_document_only():
    found = pooled(["in New Bree and New Bree or New Town", "by New Bree"], [(1, 3, 1, 0.9)])
    assert list(found) == [(1, 3), (4, 6)]
    assert found[1, 3][1] > found[4, 6][1] > 0.5
    assert found[4, 6][0] == pytest.approx(0, abs=1e-6)


def test_a_single_mention_keeps_its_probability():
    assert pooled(["in Bree"], [(1, 2, 0, 0.6)])[1, 2] == pytest.approx([0.6, 0], abs=1e-4)
    assert pooled(["in Bree"], []) == {}


def test_a_surname_takes_the_label_of_the_full_name():
    texts = ["Ada Bree left. Bree waved."]
    candidates = [(0, 2, 0, 0.99), (4, 5, 0, 0.3), (4, 5, 1, 0.6)]
    assert pooled(texts, candidates)[4, 5].argmax() == 0
    assert pooled(texts, candidates, pool_labels=False)[4, 5].argmax() == 1
    assert pooled(["Leeds United play in Leeds"], candidates)[4, 5].argmax() == 1


def test_an_abbreviation_follows_its_long_form():
    texts = ["Huntington disease (HD) or HD"]
    found = pooled(texts, [(0, 2, 1, 0.9)])
    assert found[3, 4][1] == found[6, 7][1] > 0.5
    assert pooled(texts, [(6, 7, 1, 0.6)])[6, 7].sum() < 0.3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is von Hippel-Lindau (VHL; a disease).", ["VHL"]),
        ("We saw spinocerebellar ataxia 1 (SCA1) there.", ["SCA1"]),
        ("They met Thomas Muster in a trial (Austria) today.", []),
        ("We saw myotonic dystrophy (XY) there.", []),
        ("We saw the odd ones (DO) there.", []),
        ("Huntington died. So (HD) it is.", []),
        ("(HD)", []),
    ],
)
def test_short_forms(text, expected):
    tokens = segment(Corpus.of_texts([text]))
    assert [tokens.words[tokens.vocabulary.ids[t]] for t in find_short_forms(tokens)] == expected


def test_labels_that_depend_on_the_role_are_not_consistent():
    def gold(labels):
        return Corpus.of(Document("gout", spans=[Span(0, 4, label)]) for label in labels)

    assert labels_are_consistent(gold("AAAAAAAAAB"))
    assert not labels_are_consistent(gold("AAAAAABBBB"))


def test_a_model_with_raw_text_pools_and_keeps_doing_so_when_saved(tmp_path):
    gold, raw = (vermeil.read(SAMPLE / f"{name}.jsonl")[:20] for name in ("gold", "raw"))
    model = CRF(epochs=5).fit(TrainingData(gold, raw=raw))
    apart = CRF(epochs=5, pooling="none").fit(TrainingData(gold, raw=raw))
    storage.save(model, tmp_path / "model")
    loaded = storage.load(tmp_path / "model")
    assert list(loaded.tag(raw)) == list(model.tag(raw)) != list(apart.tag(raw))
    assert [model(text) for text in raw.texts] == [list(own.spans) for own in model.tag(raw)]
    assert CRF(epochs=1).fit(TrainingData(gold)).pooling_ == "none"
    with pytest.raises(UsageError, match="pooling"):
        CRF(pooling="phrases")
