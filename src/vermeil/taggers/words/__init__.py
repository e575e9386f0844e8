"""Attributes of words, which are computed once for each word type."""
