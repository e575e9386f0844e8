"""The former name of `SpanArray`."""

from vermeil.corpus.span_array import SpanArray

Stretches = SpanArray
