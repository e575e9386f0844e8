"""Span taggers: their interfaces, features, decoders and storage, and the built-in models."""

import pkgutil
from collections.abc import Callable

from vermeil.errors import UsageError
from vermeil.taggers.base import ProbabilisticTagger, Tagger
from vermeil.taggers.training_data import TrainingData

__all__ = [
    "TAGGERS",
    "ProbabilisticTagger",
    "Tagger",
    "TrainingData",
    "crf_with_vectors",
    "new_tagger",
    "tagger_class",
]

# Each class is imported on first use, because some of them need heavy libraries.
TAGGERS = {
    "crf": "vermeil.taggers.crf.tagger:CRF",
    "hmm": "vermeil.taggers.classic.hmm:HMMChunker",
    "maxent": "vermeil.taggers.classic.maxent:MaxEntChunker",
    "svm": "vermeil.taggers.classic.svm:SVMChunker",
    "transformation": "vermeil.taggers.classic.transformation:TransformationChunker",
    "barrier": "vermeil.taggers.classic.barrier:BarrierChunker",
    "encoder": "vermeil.taggers.neural.tagger:EncoderTagger",
}


def tagger_class(name: str) -> type[Tagger]:
    if name not in TAGGERS:
        raise UsageError.unknown("tagger", name, TAGGERS)
    return pkgutil.resolve_name(TAGGERS[name])


def crf_with_vectors(vectors: str, seed: int, tagger: object = None) -> ProbabilisticTagger:
    """Make the CRF that `vectors=...` asks for, unless the caller also chose another `tagger`."""
    from vermeil.taggers.crf.tagger import CRF

    if isinstance(tagger, Tagger):
        raise UsageError("A tagger object has its own settings. Write CRF(vectors=...) instead.")
    if tagger not in (None, CRF.name):
        raise UsageError(f"Only the crf can use `vectors=...`, and {tagger} cannot. Leave out one.")
    return CRF(seed, vectors=vectors)


def new_tagger(spec: str, seed: int = 0) -> Tagger:
    """Make an untrained tagger from a name such as `crf` or `encoder:roberta-base`."""
    name, _, argument = spec.partition(":")
    make: Callable[..., Tagger] = tagger_class(name)
    if bool(argument) != (name == "encoder"):
        raise UsageError(
            f"{spec!r} is not a tagger. Write encoder:HUB_NAME_OR_FOLDER, or another name alone."
        )
    return make(argument, seed=seed) if argument else make(seed=seed)
