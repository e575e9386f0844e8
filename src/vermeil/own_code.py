"""What tells one state of Vermeil's code from another, so that kept work is not reused across them."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_digest() -> str:
    """Of the source itself, which can change while the version number does not."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    digests = (hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()
