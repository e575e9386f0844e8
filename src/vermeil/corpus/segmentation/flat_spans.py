"""Character spans as tags need them: on whole tokens, inside one sentence, never overlapping."""

from dataclasses import dataclass

import numpy as np

from vermeil.arrays import Ints, bounds_of
from vermeil.corpus.segmentation.tokens import Tokens
from vermeil.corpus.table import SpanTable
from vermeil.feedback import count_noun


@dataclass(frozen=True, eq=False)
class FlatSpans:
    tokens: Tokens
    spans: SpanTable
    first: Ints
    last: Ints  # exclusive
    counts: dict[str, int]  # what had to be done, and to how many spans
    exact: int  # how many spans fitted the tokens and sentences as they were

    @property
    def changes(self) -> list[str]:
        """A message that counts the spans which a tagger of these tokens cannot find, if any."""
        start, end = self.tokens.corpus.positions(self.spans)
        padded = (start != self.tokens.start[self.first]) | (end != self.tokens.end[self.last - 1])
        counts = {**self.counts, "began or ended with white space": int(padded.sum())}
        causes = [f"{count:,} {what}" for what, count in counts.items() if count]
        if not causes:
            return []
        total = len(self.tokens.corpus.spans.distinct())
        share = f"{total - self.exact:,} of {count_noun(total, 'span')}"
        return [f"the model cannot represent {share}: {'; '.join(causes)}"]


def fit_to_tokens(tokens: Tokens) -> FlatSpans:
    """Reconcile a corpus's spans with its tokens, changing the tokens rather than the spans.

    A token that a span cuts is divided there, and sentences that a span crosses are joined. Of
    overlapping spans the longest stays. A span that holds no token is left out.
    """
    corpus = tokens.corpus
    distinct = corpus.spans.distinct()
    first, last = tokens.token_ranges(distinct)
    with_text = distinct[first < last]
    spans = with_text.flattened()
    start, end = corpus.positions(spans)
    cutting = tokens.is_inside_token(start) | tokens.is_inside_token(end)
    tokens = tokens.cut_at(np.concatenate([start[cutting], end[cutting]]))
    first, last = tokens.token_ranges(spans)
    sentence = bounds_of(tokens.opens.view(np.uint8))
    crossing = sentence[last] != sentence[first + 1]
    if crossing.any():
        tokens = tokens.joined_across(first[crossing], last[crossing])
    counts = {
        "cut a token, which was divided there": int(cutting.sum()),
        "crossed a sentence end, so the sentences were joined": int(crossing.sum()),
        "overlapped a longer or earlier one, which was used instead": len(with_text) - len(spans),
        "held no token and could not be used": len(distinct) - len(with_text),
    }
    exact = ~cutting & ~crossing & (start == tokens.start[first]) & (end == tokens.end[last - 1])
    return FlatSpans(tokens, spans, first, last, counts, int(exact.sum()))
