"""Digests follow content, and those that name stored work keep their values."""

import hashlib

import numpy as np
import pytest

from vermeil.digests import bytes_digest, file_digest, path_digest, value_digest


def test_digests_are_the_sha256_that_stored_data_holds(tmp_path):
    data = bytes(range(256)) * 1000
    (tmp_path / "file").write_bytes(data)
    expected = hashlib.sha256(data).hexdigest()
    assert file_digest(tmp_path / "file") == bytes_digest([data[:7], data[7:]]) == expected
    assert value_digest("é", [1, (None,)]) == hashlib.sha256(rb"('\xe9', [1, (None,)])").hexdigest()


def test_every_element_of_an_array_counts_and_other_objects_are_refused():
    array, changed = np.zeros(5000), np.zeros(5000)
    changed[2500] = 1  # `repr` would leave this out
    assert value_digest({"a": array}) != value_digest({"a": changed})
    with pytest.raises(TypeError, match="not object"):
        value_digest([object()])


def test_a_folders_digest_follows_its_visible_files(tmp_path):
    (tmp_path / "a").write_text("one")
    before = path_digest(tmp_path)
    (tmp_path / ".hidden").write_text("ignored")
    assert path_digest(tmp_path) == before
    (tmp_path / "a").write_text("two")
    assert path_digest(tmp_path) != before
