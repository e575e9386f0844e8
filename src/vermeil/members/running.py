"""Runs a member. Its layer is validated, and stored for reuse if it was slow to make."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from vermeil.corpus import Corpus
from vermeil.corpus.corpus import OFFSET_ADVICE
from vermeil.corpus.relabelling import known_labels, label_key
from vermeil.errors import InputError, UsageError, VermeilError
from vermeil.feedback import count_noun, log, progress
from vermeil.members.base import BatchMember
from vermeil.members.protocol import (
    Member,
    NotCovered,
    fingerprint,
    gives_candidates,
    is_slow,
    learns,
    segments_like_gold,
)
from vermeil.members.store import MemberStore


def run_member(member: Member, text: Corpus, gold: Corpus, store: Path | None = None) -> Corpus:
    """Return the member's layer over `text`, which it sees without any annotation.

    With a `store` folder, a slow member that has a fingerprint does only the work that is not
    there yet. Any failure becomes a `VermeilError` that names the member.

    Args:
        member: The member, as `member_from` gives it.
        text: The documents to label.
        gold: The annotation that it may learn from, which may be empty.
        store: The folder in which slow members keep their work.

    Returns:
        The documents of `text`, with the member's spans.

    Example:
        >>> gold = vermeil.read("gold.conll")
        >>> layer = run_member(member_from("crf"), vermeil.read("raw.jsonl"), gold)
    """
    text = text.unannotated()
    if not len(text):
        return replace(text, name=member.name)
    with member_errors(member.name):
        sees_gold = learns(member) or segments_like_gold(member)
        layer = _layer(member, text, gold if sees_gold else gold[:0], store)
        if not layer.annotated.any():
            raise VermeilError("it judged none of the documents.")
    warn_if_no_label_is_shared(member.name, layer, gold.labels)
    warn_if_no_spans(member.name, layer)
    return layer


def annotate_batch(member: Member, batch: Corpus) -> Corpus:
    """Return a ready-made member's layer over one batch of a stream, which may hold no span."""
    text = batch.unannotated()
    with member_errors(member.name):
        return _layer(member, text, text[:0], None) if len(text) else text


def warn_if_no_spans(name: str, layer: Corpus) -> None:
    if not len(layer.spans):
        log.warning(
            f"The member {name} marked nothing in {count_noun(len(layer), 'document')}, so its only "
            "vote is that they hold no span. Check its input, its labels and its options."
        )


def warn_if_no_label_is_shared(name: str, layer: Corpus, labels: list[str]) -> None:
    known = known_labels(layer)
    if labels and known and set(map(label_key, known)).isdisjoint(map(label_key, labels)):
        log.warning(
            f"The member {name} shares no label with the gold: it has "
            f"{', '.join(sorted(known)[:20])}, and the gold has {', '.join(labels[:20])}. "
            f"Map them, as in KIND[map={min(known)}={labels[0]}]:TARGET."
        )


@contextmanager
def member_errors(name: str) -> Iterator[None]:
    """Turn any failure into a `VermeilError` that names the member."""
    try:
        yield
    except VermeilError as error:
        kind = next(
            (k for k in (UsageError, NotCovered, InputError) if isinstance(error, k)), VermeilError
        )
        raise kind(f"The member {name} failed: {error}") from error
    except (Exception, SystemExit) as error:
        raise VermeilError(f"The member {name} failed: {type(error).__name__}: {error}") from error


def _layer(member: Member, text: Corpus, gold: Corpus, store: Path | None) -> Corpus:
    batches = member.split_into_batches(text) if isinstance(member, BatchMember) else [text]
    settings = fingerprint(member) if store is not None and is_slow(member) else None
    stored_work = None
    if store is not None and settings is not None:
        stored_work = MemberStore(store, member.name, settings, gold, batches)
    layers = {
        number: _validate_layer(member, stored, batch)
        for number, batch in enumerate(batches)
        if stored_work and (stored := stored_work.get(number)) is not None
    }
    if layers:
        reused = count_noun(sum(map(len, layers.values())), "document")
        log.info(f"{member.name}: reusing its stored layer over {reused} of {len(text):,}.")
    missing = [number for number in range(len(batches)) if number not in layers]
    if missing:
        made = _make_layers(member, [batches[number] for number in missing], gold, stored_work)
        for number, layer in zip(missing, made, strict=True):
            layers[number] = _validate_layer(member, layer, batches[number])
            if stored_work and layers[number].annotated.any():
                stored_work.put(number, layers[number])
    if stored_work:
        stored_work.clear_stale()
    whole = Corpus.concat(layers[number] for number in range(len(batches)))
    return member.relabel(whole) if isinstance(member, BatchMember) else whole


def _make_layers(
    member: Member, batches: Sequence[Corpus], gold: Corpus, stored_work: MemberStore | None
) -> Iterator[Corpus]:
    if not isinstance(member, BatchMember):
        yield member.annotate(batches[0], gold)
        return
    layers = member.layers(batches, gold, stored_work.model_folder if stored_work else None)
    first = next(layers)  # This comes before the progress bar, since training shows its own.
    yield first
    with progress(member.name, sum(batch.size for batch in batches[1:])) as advance:
        for layer in layers:
            yield layer
            advance(layer.size)


def _validate_layer(member: Member, layer: object, text: Corpus) -> Corpus:
    """Check that the layer fits `text`, and return its annotation on those documents."""
    remedy = "Return the same documents in the same order, with spans."
    if not isinstance(layer, Corpus):
        raise VermeilError(f"it returned {type(layer).__name__}, not a Corpus. {remedy}")
    if len(layer) != len(text):
        raise VermeilError(
            f"it returned {count_noun(len(layer), 'document')} for {len(text):,}. {remedy}"
        )
    if layer.texts != text.texts:
        doc = next(d for d, own in enumerate(layer.texts) if own != text.texts[d])
        raise VermeilError(f"it changed the text of {text.describe(doc)}. {remedy}")
    spans = layer.spans
    if ((spans.doc < 0) | (spans.doc >= len(text))).any():
        raise VermeilError("a span belongs to no document. Number the documents from 0.")
    if ((spans.label < 0) | (spans.label >= len(spans.labels))).any():
        raise VermeilError("a span has no label. Give each span one.")
    if not layer.annotated[spans.doc].all():
        raise VermeilError("it has spans in a document marked as not annotated. Use with_spans.")
    if gives_candidates(member) and not np.all((spans.score >= 0) & (spans.score <= 1)):
        raise VermeilError("it gives candidates, so each span needs a score from 0 to 1.")
    checked = replace(
        text,
        spans=spans.distinct(),
        annotated=layer.annotated,
        asked=layer.asked,
        annotators=[member.name] * len(text),
    )
    if fault := checked.first_offset_error():
        raise VermeilError(f"in {text.describe(fault[0])}, {fault[1]}. {OFFSET_ADVICE}")
    return replace(checked, name=member.name)
