"""Estimates, counts and limits the tokens that a language model is paid for."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vermeil.errors import UsageError
from vermeil.feedback import count_noun

Message = dict[str, str]

_BYTES_PER_TOKEN = 3.5  # Prose has about 4, and JSON and names have fewer.
_TOKENS_PER_MESSAGE = 5  # A chat template marks the role and the end of each.


def estimate_tokens(*messages: str) -> int:
    """Estimate the size of some messages without the model's tokeniser."""
    size = sum(len(text.encode(errors="replace")) for text in messages)
    return round(size / _BYTES_PER_TOKEN) + _TOKENS_PER_MESSAGE * len(messages)


def estimate_run(opening: Sequence[Message], texts: Sequence[str]) -> int:
    """Estimate the prompts and answers for `texts`. Answers are as dense as the examples' are."""
    contents = [message["content"] for message in opening]
    questions, answers = estimate_tokens(*contents[1::2]), estimate_tokens(*contents[2::2])
    answer_ratio = answers / questions if questions else 1.0
    prompts = len(texts) * estimate_tokens(*contents)
    return prompts + round(estimate_tokens(*texts) * (1 + answer_ratio))


class OverBudget(Exception):
    """The next request could take more tokens than are left."""


class _CannotBeCopied(UsageError, TypeError):
    """As a TypeError, it makes local workers use threads. A cluster has no such choice."""


class TokenUsage:
    """The tokens that one member has used, over all its calls and threads.

    Attributes:
        budget: The most that it may use, or None for no limit.
        requests: The requests that the model has answered.
        prompt: The tokens sent.
        completion: The tokens received, including those of reasoning.
        reasoning: The tokens of reasoning, where the server tells them apart.
        is_estimate: Whether some were estimated, because the server gave no count.
    """

    def __init__(self, budget: int | None = None):
        self.budget = budget
        self.requests = self.prompt = self.completion = self.reasoning = 0
        self.is_estimate = False
        self._reserved, self._is_spent = 0, False
        self._changed = threading.Condition()

    @property
    def total(self) -> int:
        return self.prompt + self.completion

    @contextmanager
    def reserve(self, tokens: int) -> Iterator[None]:
        """Set aside the most that a request can take, so that parallel ones stay in budget."""

        def fits() -> bool:
            return self.budget is None or self.total + self._reserved + tokens <= self.budget

        with self._changed:
            self._changed.wait_for(lambda: fits() or not self._reserved)
            if self._is_spent or not fits():
                self._is_spent = True
                raise OverBudget
            self._reserved += tokens
        try:
            yield
        finally:
            with self._changed:
                self._reserved -= tokens
                self._changed.notify_all()

    def add(self, reported: Any, prompt_estimate: int, completion_estimate: int) -> None:
        """Count one request by the `usage` of its response, or else by the estimates."""
        prompt, completion = (_count(reported, f"{k}_tokens") for k in ("prompt", "completion"))
        # Some servers count reasoning only in the total.
        completion = max(completion, _count(reported, "total_tokens") - prompt)
        with self._changed:
            self.requests += 1
            self.is_estimate |= not prompt
            self.prompt += prompt or prompt_estimate
            self.completion += completion if prompt else completion_estimate
            self.reasoning += reasoning_tokens(reported)

    def __str__(self) -> str:
        reasoning = f", of which {self.reasoning:,} were reasoning" if self.reasoning else ""
        return (
            f"{'about ' * self.is_estimate}{count_noun(self.total, 'token')} in "
            f"{count_noun(self.requests, 'request')} ({self.prompt:,} sent and "
            f"{self.completion:,} received{reasoning})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Let a worker process count for itself, unless that would multiply the budget."""
        if self.budget is not None:
            raise _CannotBeCopied("Workers cannot share a token_budget. Leave out `scheduler=...`.")
        return TokenUsage, ()


def reasoning_tokens(usage: Any) -> int:
    details = usage.get("completion_tokens_details") if isinstance(usage, dict) else None
    return _count(details, "reasoning_tokens")


def _count(record: Any, key: str) -> int:
    value = record.get(key) if isinstance(record, dict) else None
    return value if isinstance(value, int) else 0
