import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest

from vermeil.cache_folder import user_cache_folder
from vermeil.compiled import kernel

KERNELS = """
from vermeil.compiled import kernel
from toy.helpers import doubled
from toy.settings import STEP, UNUSED

@kernel
def result(x):
    return defined_later(x) + STEP

@kernel
def defined_later(x):
    return doubled(x) + BELOW

BELOW = 0
"""
HELPERS = "from vermeil.compiled import inlined\n@inlined\ndef doubled(x):\n    return x * 2\n"
RUN = "from toy.kernels import result as f; print(f(1), len(f.stats.cache_hits))"


def test_the_host_program_keeps_its_numba_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserWideCacheLocator")
    before = dict(vars(numba.config)), dict(os.environ)
    compiled = kernel(lambda: 1)
    assert compiled() == 1 and Path(compiled.stats.cache_path).is_relative_to(tmp_path)
    assert (vars(numba.config), os.environ) == before


def test_the_host_program_can_call_a_kernel_and_the_helpers_of_numba_that_it_compiled():
    @kernel
    def total(size):
        return np.full(size, 2, np.int16)[0] * size

    assert total(3) == 6 and gc.isenabled()
    assert numba.njit(lambda size: total(size) + np.full(size, 2, np.int16)[0])(3) == 8


@pytest.mark.slow
@pytest.mark.parametrize("versions", ["f.TESTED_VERSIONS", "()"])
def test_a_kernel_is_compiled_again_only_when_what_it_uses_changes(tmp_path, versions):
    (tmp_path / "toy").mkdir()

    def run(**files):
        for name, content in files.items():
            (tmp_path / "toy" / f"{name}.py").write_text(content)
        script = f"import vermeil.compiled as f; f.TESTED_VERSIONS = {versions}; {RUN}"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run(kernels=KERNELS, helpers=HELPERS, settings="STEP, UNUSED = 10, 0") == "12 0"
    assert run(helpers=HELPERS, settings="STEP, UNUSED = 10, 1") == "12 1"
    assert run(settings="STEP, UNUSED = 20, 1") == "22 0"
    assert run(helpers=HELPERS.replace("2", "3")) == "23 0"
    assert run(kernels=KERNELS.replace("BELOW = 0", "BELOW = 5")) == "28 0"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_without_a_home_the_cache_folder_is_private_or_absent(tmp_path, monkeypatch):
    (tmp_path / "home").write_text("not a folder")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    find = user_cache_folder.__wrapped__

    folder = find()
    assert folder.parent == tmp_path and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert find() is None
    folder.chmod(0o700)
    tmp_path.chmod(0o777)
    assert find() is None
    tmp_path.chmod(0o1777)
    assert find() == folder
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert find() is None
