"""The two services that the data model needs from higher packages.

The package's `__init__` supplies them, so that corpora and results import neither the reports nor
the formats.
"""

from collections.abc import Callable
from typing import Any

notebook_html: Callable[[object], str | None]  # Renders a corpus or a result for a notebook.
read_values: Callable[[Any], Any]  # Makes a corpus of dictionaries or a table.
