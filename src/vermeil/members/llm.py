"""A member that prompts a language model with examples from the gold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, tee
from pathlib import Path

import numpy as np

from vermeil.corpus import Corpus, Region, SpanTable
from vermeil.corpus.corpus import number_labels
from vermeil.corpus.segmentation.conventions import DEFAULT_CONVENTIONS
from vermeil.corpus.segmentation.tokens import learn_conventions
from vermeil.errors import UsageError, VermeilError
from vermeil.feedback import count_noun, log
from vermeil.files.source import Source
from vermeil.members import prompts
from vermeil.members.base import BatchMember
from vermeil.members.chat import Chat, Endpoint
from vermeil.members.digests import digest
from vermeil.members.passages import passages_of, spans_in_documents
from vermeil.parallel import ordered_map

PROMPT_VERSION = 2  # raise it with any change that makes stored answers stale
PASSAGE_CHARACTERS = 600
MOST_JOBS = 64
HOPELESS_RUN = 50  # unusable answers in a row, after which asking on would only cost money
_REPLY_TOKENS = 2048


class LanguageModel(BatchMember):
    """`guide` is a file of annotation guidelines. `jobs` limits the requests under way at once."""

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
        retries: int = 5,
        seed: int = 0,
    ):
        if jobs > MOST_JOBS:
            raise UsageError(f"jobs={jobs} is too many. Give at most {MOST_JOBS}.")
        self.name, self.endpoint = "llm", Endpoint(url, key_env)
        self.named_model, self.labels, self.examples, self.seed = model, labels, examples, seed
        self.jobs, self.timeout, self.retries = jobs, timeout, retries
        self.guide = Source(Path(guide).expanduser(), {}).whole_text() if guide else ""
        self.learns = examples > 0 or not labels

    @cached_property
    def model(self) -> str:
        if self.named_model:
            return self.named_model
        with Chat(self.endpoint, self.timeout, self.retries) as chat:
            return chat.only_model()

    def fingerprint(self) -> str:
        place = str(self.endpoint.url("").copy_with(query=None))
        asking = (list(self.labels), self.examples, self.guide, self.seed)
        return digest(PROMPT_VERSION, place, self.model, asking)

    def layers(
        self, batches: Sequence[Corpus], gold: Corpus, model_folder: Path | None
    ) -> Iterator[Corpus]:
        labels = list(self.labels) or gold.labels
        if not labels:
            raise UsageError(
                "it has no labels to ask about. Give gold, or write llm[label=PER,label=LOC]:URL."
            )
        opening = prompts.opening_messages(gold, labels, self.guide, self.examples, self.seed)
        conventions = learn_conventions(gold) if len(gold) else DEFAULT_CONVENTIONS
        settings = {
            "model": self.model,
            "temperature": 0,
            "seed": self.seed,
            "max_tokens": _REPLY_TOKENS,
            "response_format": prompts.response_format(labels),
        }
        tally: Counter[str] = Counter()
        with Chat(self.endpoint, self.timeout, self.retries) as chat:

            def ask(text: str) -> prompts.Answer | None:
                messages = [*opening, {"role": "user", "content": text}]
                reply = chat.reply({**settings, "messages": messages})
                return (
                    None if reply is None else prompts.read_answer(reply, text, labels, conventions)
                )

            # One stream of questions runs across the batches, so no connection idles between them.
            ahead, behind = tee((b, passages_of(b, PASSAGE_CHARACTERS)) for b in batches)
            texts = (text for batch, passages in ahead for text in _texts(batch, passages))
            answers = _tallied(ordered_map(ask, texts, self.jobs), tally)
            for batch, passages in behind:
                yield _layer(batch, passages, list(islice(answers, len(passages))), labels)
        if tally["discarded"]:
            log.warning(
                f"{self.name}: discarded {count_noun(tally['discarded'], 'span')} that the text does "
                "not hold, or whose label was not asked."
            )
        if tally["unusable"]:
            log.warning(
                f"{self.name}: it has no vote on {count_noun(tally['unusable'], 'passage')} where its "
                "answer was cut short or was not the JSON asked for."
            )


def _texts(batch: Corpus, passages: SpanTable) -> list[str]:
    rows = zip(passages.doc.tolist(), passages.start.tolist(), passages.end.tolist(), strict=True)
    return [batch.texts[doc][start:end] for doc, start, end in rows]


def _tallied(
    answers: Iterator[prompts.Answer | None], tally: Counter[str]
) -> Iterator[prompts.Answer | None]:
    run = 0
    for answer in answers:
        run = run + 1 if answer is None else 0
        tally.update(unusable=answer is None, discarded=answer.discarded if answer else 0)
        if run == HOPELESS_RUN:
            raise VermeilError(
                f"{run} answers in a row were cut short or were not the JSON asked for. "
                "Try another model."
            )
        yield answer


def _layer(
    batch: Corpus, passages: SpanTable, answers: list[prompts.Answer | None], labels: list[str]
) -> Corpus:
    """It speaks only for the passages that were answered."""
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
