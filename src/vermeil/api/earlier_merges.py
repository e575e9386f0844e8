"""Recognises a merged file among the annotators' files, even if it was copied there or edited."""

from contextlib import suppress
from pathlib import Path
from typing import cast

from vermeil import formats
from vermeil.corpus import Corpus
from vermeil.errors import InputError
from vermeil.feedback import muted
from vermeil.files.source import Source
from vermeil.io.inputs import open_inputs
from vermeil.settings.files import ReadOptions

_NATIVE_SUFFIXES = (".jsonl", ".ndjson", ".json")


def earlier_merges(inputs: frozenset[Path], reading: ReadOptions) -> set[Path]:
    """The merged files whose voters and texts are all among the other inputs."""
    with muted(), suppress(InputError):  # the merge itself reports it, by the user's own path
        sources = cast(list[Source], open_inputs(sorted(inputs), reading))
        suspects = set(filter(_mentions_voters, sources))
        if not suspects:
            return set()
        names: set[str | None] = set()
        texts: set[int] = set()
        for source in sources:
            if source not in suspects:
                names.update(source.path.parts)
                for batch in formats.read_batches([source]):
                    names.update(batch.annotators)
                    texts.update(batch.fingerprints.tolist())
        return {
            source.path.resolve()
            for source in suspects
            if _is_merge_of(Corpus.concat(formats.read_batches([source])), names, texts)
        }
    return set()


def _mentions_voters(source: Source) -> bool:
    found = source.suffix in _NATIVE_SUFFIXES and '"voters"' in source.head
    source.forget_head()
    return found


def _is_merge_of(corpus: Corpus, names: set[str | None], texts: set[int]) -> bool:
    spans = [span for document in corpus for span in document.spans or ()]
    votes = [own for span in spans if isinstance(own := (span.extras or {}).get("voters"), list)]
    voters = {str(voter) for own in votes for voter in own}
    return (
        bool(voters)
        and 2 * len(votes) > len(spans)
        and not any(corpus.annotators)
        and all(voter in names or Path(voter).name in names for voter in voters)
        and texts.issuperset(corpus.fingerprints.tolist())
    )
