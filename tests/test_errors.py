"""The message for an optional package that is missing."""

import pytest

from vermeil.errors import VermeilError, require


def test_a_missing_extra_names_packages_that_install_without_a_clone():
    with pytest.raises(VermeilError, match=r'pip install "pyarrow>=\d+" .*uv sync --extra arrow'):
        require("vermeil_lacks_this", "arrow")
