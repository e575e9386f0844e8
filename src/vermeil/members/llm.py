"""A member that asks a language model about each passage of the text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.segmenter import learn_conventions
from vermeil.errors import UsageError, VermeilError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.members.base import BatchMember, spans_in_documents, split_into_passages
from vermeil.members.chat import Chat, Reply, only_model
from vermeil.members.connection import Connection, Json
from vermeil.members.endpoint import Endpoint
from vermeil.members.prompting import (
    PROMPT_VERSION,
    ParsedReply,
    opening_messages,
    read_answer,
    response_format,
)
from vermeil.members.store import StoredReplies, short_digest
from vermeil.members.token_usage import OverBudget, TokenUsage, estimate_run
from vermeil.parallel import ordered_map

PASSAGE_CHARACTERS = 600
MAX_JOBS = 64
MAX_UNUSABLE_IN_A_ROW = 50  # After this many, asking again would only cost money.

# The reply about one passage, which is None if the budget left it unasked, and its spans.
_Outcome = tuple[Reply | None, ParsedReply | None]


class LanguageModel(BatchMember):
    """A language model behind an OpenAI-compatible chat endpoint.

    `guide` is a file of annotation guidelines. `jobs` limits the requests under way at once.
    `max_tokens` limits each reply, and `token_budget` limits all that the member sends and
    receives. The attribute `usage` holds the tokens used so far.
    """

    batch_characters = 20_000

    def __init__(
        self,
        url: str,
        model: str | None = None,
        labels: Sequence[str] = (),
        examples: int = 8,
        guide: str | None = None,
        key_env: str | None = None,
        jobs: int = 4,
        timeout: float = 120,
        retries: int | None = None,
        seed: int = 0,
        reasoning_effort: str | None = None,
        max_tokens: int | None = None,
        token_budget: int | None = None,
    ):
        if jobs > MAX_JOBS:
            raise UsageError(f"jobs={jobs} is too many. Give at most {MAX_JOBS}.")
        self.name, self.endpoint = "llm", Endpoint(url, key_env)
        self.named_model, self.labels, self.examples, self.seed = model, labels, examples, seed
        self.jobs, self.timeout, self.retries = jobs, timeout, retries
        self.reasoning_effort, self.max_tokens = reasoning_effort, max_tokens
        self.usage = TokenUsage(token_budget)
        self.guide = Source(Path(guide).expanduser(), {}).whole_text() if guide else ""
        self.learns = examples > 0 or not labels

    @cached_property
    def model(self) -> str:
        if self.named_model:
            return self.named_model
        with Connection(self.endpoint, self.timeout, self.retries) as connection:
            return only_model(connection)

    def fingerprint(self) -> str:
        place = str(self.endpoint.url("").copy_with(query=None))
        asking = (list(self.labels), self.examples, self.guide, self.seed)
        chosen = filter(None, (self.reasoning_effort, self.max_tokens))
        return short_digest(PROMPT_VERSION, place, self.model, asking, *chosen)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        labels = list(self.labels) or gold.labels
        if not labels:
            raise UsageError(
                "it has no labels to ask about. Give gold, or write llm[label=PER,label=LOC]:URL."
            )
        opening = opening_messages(gold, labels, self.guide, self.examples, self.seed)
        conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
        passages = [split_into_passages(batch, PASSAGE_CHARACTERS) for batch in batches]
        stored = [StoredReplies(model_folder, batch) for batch in batches]
        questions = [
            (text, replies)
            for batch, table, replies in zip(batches, passages, stored, strict=True)
            for text in _texts(batch, table)
        ]
        unanswered = [text for text, replies in questions if replies.get(text) is None]
        estimate = (
            f"about {estimate_run(opening, unanswered):,} tokens for "
            f"{count_noun(len(unanswered), 'passage')}, not counting any reasoning"
        )
        log.info(f"{self.name}: it will take {estimate}.")

        def ask(question: tuple[str, StoredReplies]) -> _Outcome:
            text, replies = question
            known = replies.get(text)
            try:
                reply = chat.reply(text) if known is None else Reply(known)
            except OverBudget:
                return None, None
            answer = read_answer(reply.text or "", text, labels, conventions)
            if answer and reply.text and known is None:
                replies.add(text, reply.text)
            return reply, answer

        tally, fields = _Tally(self.name), self._request_fields(labels)
        try:
            with Connection(self.endpoint, self.timeout, self.retries) as connection:
                chat = Chat(connection, opening, fields, self.max_tokens, self.usage)
                # One stream runs across the batches, so no connection idles between them.
                outcomes = map(tally.add, ordered_map(ask, questions, self.jobs))
                for batch, table, replies in zip(batches, passages, stored, strict=True):
                    answers = list(islice(outcomes, len(table)))
                    # Without a store, stopping would lose the answers that were paid for.
                    if tally.unasked and (model_folder or not self.usage.requests):
                        list(outcomes)  # The requests under way store their replies.
                        raise self._over_budget(estimate, tally.unasked)
                    yield _layer(batch, table, answers, labels)
                    replies.clear()
        finally:
            log.info(f"{self.name}: it has used {self.usage}.")
        tally.report()

    def _request_fields(self, labels: Sequence[str]) -> Json:
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        return {
            "model": self.model,
            "temperature": 0,
            "seed": self.seed,
            "response_format": response_format(labels),
            **effort,
        }

    def _over_budget(self, estimate: str, unasked: int) -> VermeilError:
        budget = f"token_budget={self.usage.budget}"
        if not self.usage.requests:
            return VermeilError(
                f"{budget} has no room for one prompt and its longest reply, so nothing was asked. "
                f"The run needs {estimate}. Raise token_budget."
            )
        return VermeilError(
            f"it stopped at {self.usage.total:,} tokens to stay within {budget}, with "
            f"{count_noun(unasked, 'passage')} still to ask. Every answer so far is stored. Run it "
            "again to go on, with the same budget or another."
        )


class _Tally:
    """Counts the passages that got no vote, and stops a model that gives only useless answers."""

    def __init__(self, name: str):
        self._name = name
        self.unasked = self._unusable = self._unusable_in_a_row = self._discarded = 0
        self._refusals: Counter[str] = Counter()

    def add(self, outcome: _Outcome) -> ParsedReply | None:
        reply, answer = outcome
        if reply is None:
            self.unasked += 1
        elif reply.refusal:
            self._refusals[reply.refusal] += 1
        elif answer is None:
            self._unusable += 1
            self._unusable_in_a_row += 1
        else:
            self._discarded += answer.discarded
            self._unusable_in_a_row = 0
        if self._unusable_in_a_row == MAX_UNUSABLE_IN_A_ROW:
            raise VermeilError(
                f"{MAX_UNUSABLE_IN_A_ROW} answers in a row were cut short or were not the JSON asked "
                "for. Try a larger max_tokens, a lower reasoning_effort or another model."
            )
        return answer

    def report(self) -> None:
        if self._discarded:
            log.warning(
                f"{self._name}: discarded {count_noun(self._discarded, 'span')} that the text does "
                "not hold, or whose label was not asked."
            )
        example = next(iter(self._refusals), "")
        for count, cause in (
            (self._unusable, "where its answer was cut short or was not the JSON asked for."),
            (self._refusals.total(), f"that the server refused. For the first, {example}"),
            (self.unasked, "that it was not asked about, because token_budget ran out."),
        ):
            if count:
                log.warning(
                    f"{self._name}: it has no vote on {count_noun(count, 'passage')} {cause}"
                )


def _texts(batch: Corpus, passages: SpanTable) -> list[str]:
    rows = zip(passages.doc.tolist(), passages.start.tolist(), passages.end.tolist(), strict=True)
    return [batch.texts[doc][start:end] for doc, start, end in rows]


def _layer(
    batch: Corpus, passages: SpanTable, answers: list[ParsedReply | None], labels: list[str]
) -> Corpus:
    """Return a layer that is asked only about the passages that were answered."""
    rows = [(number, *span) for number, own in enumerate(answers) if own for span in own.spans]
    where = np.array([row[:3] for row in rows], np.int64).reshape(-1, 3).T
    spans = SpanTable.build(where[0], where[1], where[2], *number_labels([row[3] for row in rows]))
    layer = batch.with_spans(spans_in_documents(spans, passages), labels=labels)
    answered = np.array([answer is not None for answer in answers], bool)
    asked, annotated, bounds = (
        list(layer.asked),
        layer.annotated.copy(),
        passages.bounds(len(batch)),
    )
    for doc in np.unique(passages.doc[~answered]).tolist():
        asked[doc] = (
            tuple(
                Region(int(passages.start[row]), int(passages.end[row]), labels)
                for row in range(bounds[doc], bounds[doc + 1])
                if answered[row]
            )
            or None
        )
        annotated[doc] = asked[doc] is not None
    return replace(layer, asked=asked, annotated=annotated)
