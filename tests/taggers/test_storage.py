import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vermeil
from tests import sample
from vermeil.taggers import storage

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def folder(tmp_path):
    vermeil.save(sample.model(), tmp_path / "model")
    return tmp_path / "model"


def edit(folder, change):
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))


def test_a_saved_model_tags_the_same(folder):
    before, after = (vermeil.tag(model, sample.TEST).spans for model in (sample.model(), folder))
    assert len(before) > 100
    assert (before.start.tolist(), before.score.tolist()) == (
        after.start.tolist(),
        after.score.tolist(),
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda f: (f / "arrays.safetensors").write_bytes(
                (f / "arrays.safetensors").read_bytes()[:-9]
            ),
            "cut short",
        ),
        (lambda f: (f / "arrays.safetensors").unlink(), "damaged"),
        (lambda f: (f / "model.json").write_text('{"format": 1'), "damaged"),
        (lambda f: edit(f, lambda d: d["state"]["labels"].append("X")), "altered"),
        (lambda f: edit(f, lambda d: d.update(format=99)), "Upgrade Vermeil"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(cli, folder, damage, message):
    damage(folder)
    assert message in cli("tag", folder, sample.RAW, "-o", "out.jsonl", status=1).err


@pytest.mark.parametrize(
    "forge",
    [
        lambda state: state.update(weights=state["weights"][:5]),
        lambda state: state.update(weights=state["weights"][:, :4]),
        lambda state: state.update(grouped=False),
        lambda state: state.update(weights={"cells": np.array([2**31]), "values": np.ones(1)}),
        lambda state: state.update(chain=state["chain"] + 1),
        lambda state: state["labels"].append("X"),
        lambda state: state["features"]["templates"].append("lower[9] lower[0]"),
        lambda state: state["features"]["templates"].append("nothing[0] lower[0]"),
        lambda state: state["features"]["knowledge"]["lexicon"].update(tags=state["chain"][0]),
        lambda state: state["conventions"]["joins"].append("a😀a"),
    ],
)
def test_sizes_are_checked_even_under_a_right_checksum(tmp_path, forge):
    state = storage.tagger_state(sample.model())
    forge(state)
    storage.save_state(tmp_path / "model", "tagger", state)
    with pytest.raises(vermeil.InputError, match="damaged"):
        vermeil.load(tmp_path / "model")


@pytest.mark.parametrize("model", sorted(STORED.glob("format-*/*/")), ids=lambda path: path.name)
def test_models_of_every_released_format_still_tag_the_same(model):
    """Never regenerate these: they stand for the models that users have."""
    expected = vermeil.read(model.with_suffix(".jsonl"))
    found = vermeil.tag(model, expected)
    assert len(expected.spans) > 3
    asked = [vermeil.Region(labels=vermeil.load(model).labels)]
    assert list(found) == [replace(document, asked=asked) for document in expected]
    assert found.spans.score == pytest.approx(expected.spans.score, abs=0.002, nan_ok=True)


def test_both_files_of_a_model_can_be_read_by_the_same_people(folder):
    assert len({file.stat().st_mode for file in folder.iterdir()}) == 1


def test_a_model_that_does_not_fit_is_an_error_of_the_system_and_keeps_the_old_one(folder):
    resource = pytest.importorskip("resource")
    before, limits = sorted(folder.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*model"):
            vermeil.save(sample.model(), folder)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(folder.iterdir()) == before and vermeil.load(folder).labels
