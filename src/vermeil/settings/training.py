"""The options of `train`."""

from dataclasses import dataclass

from vermeil.settings.options import Device, Seed, Vectors


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """What a tagger starts from, and where it is trained."""

    vectors: Vectors = None
    device: Device = None
    seed: Seed = 0
