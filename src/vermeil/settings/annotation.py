"""The options of `annotate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from vermeil.errors import UsageError
from vermeil.settings.options import Option, Seed, Vectors


@dataclass(frozen=True, kw_only=True)
class LoopSettings:
    """What an annotation loop asks, and of whom."""

    labels: Annotated[
        Sequence[str],
        Option(
            "A label to mark. The default is those of the last run, the gold or the rules.",
            "NAME",
            repeated=True,
        ),
    ] = ()
    vectors: Vectors = None
    annotator: Annotated[
        str | None, Option("Your name in the gold. The page can change it.", "NAME")
    ] = None
    blind_share: Annotated[
        float,
        Option(
            "The share of sentences that are drawn at random and shown without suggestions. "
            "They measure the tagger.",
            "SHARE",
            0,
            1,
        ),
    ] = 0.1
    overlap: Annotated[
        float,
        Option("The share of sentences that a second annotator gets too.", "SHARE", 0, 1),
    ] = 0.1
    seed: Seed = 0

    def __post_init__(self) -> None:
        if isinstance(self.labels, str):
            object.__setattr__(self, "labels", [self.labels])
        if not (0 <= self.blind_share <= 1 and 0 <= self.overlap <= 1):
            raise UsageError("`blind_share=...` and `overlap=...` must be from 0 to 1.")


@dataclass(frozen=True, kw_only=True)
class AnnotateSettings(LoopSettings):
    """The options of the loop, and where its page is served."""

    host: Annotated[
        str,
        Option(
            "The address to listen on. By default only this computer can open the page. "
            "Give 0.0.0.0 to serve colleagues too.",
            "ADDRESS",
        ),
    ] = "127.0.0.1"
    port: Annotated[
        int | None,
        Option(
            "The port to listen on. The default is 8737, or any if that is taken.", "N", 0, 65535
        ),
    ] = None
    browser: Annotated[bool, Option("Open the page in a browser, if run from a terminal.")] = True
