"""CoNLL columns: one token per line, and a blank line after each sentence."""

from vermeil.formats.conll.layout import has_bare_tokens, has_tags
from vermeil.formats.conll.reading import read
from vermeil.formats.conll.writing import CAPABILITIES, write

__all__ = ["CAPABILITIES", "has_bare_tokens", "has_tags", "read", "write"]
