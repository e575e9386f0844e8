"""The committee at work: every member's layer over the raw text and over held-out gold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vermeil.arrays import Bools
from vermeil.corpus import Corpus
from vermeil.feedback import log, muted
from vermeil.members.running import warn_if_it_never_fires, warn_if_no_label_is_shared
from vermeil.parallel import ordered_map
from vermeil.workflows.silver.committee import Seat
from vermeil.workflows.silver.folds import Folds
from vermeil.workflows.silver.leakage import Leak
from vermeil.workflows.silver.teachers import Guide, Teacher


@dataclass(frozen=True, eq=False)
class Opinions:
    """A layer per seat over some raw text, and over the gold that its maker had not seen."""

    raw: list[Corpus]
    held_out: list[Corpus]


class Labelling:
    """Members that are slow, or that do not learn from the gold, run once, on construction. A slow
    learner is trained without the first fold, which is then the only one.

    A member that has seen the gold is listed in `leaks`. It takes no part in the folds, and the
    teacher does not read its layer."""

    def __init__(
        self,
        seats: Sequence[Seat],
        raw: Corpus,
        folds: Folds,
        leak_of: Callable[[Seat, Corpus, Corpus], Leak | None],
        store: Path | None,
        jobs: int | None,
    ):
        self.seats, self._raw, self._folds, self._jobs = seats, raw.unannotated(), folds, jobs
        gold = folds.units
        held = folds.held_out[0] if folds.held_out else np.zeros(len(gold), bool)
        self.gold_of_slow_members = gold[~held]
        self._once: dict[str, tuple[Corpus, Corpus]] = {}
        self.guiding: list[Seat] = []  # those whose layers the teacher reads
        self.leaks: dict[str, Leak] = {}
        guides = []
        for seat in (seat for seat in seats if not seat.is_refitted):
            log.info(f"Labelling with {seat.name}.")
            text = Corpus.concat([self._raw, gold])
            layer = seat.label(text, self.gold_of_slow_members, store)
            self._once[seat.name] = layer[: len(raw)], layer[len(raw) :]
            if len(layer.spans):  # else running it has given the warning
                warn_if_it_never_fires(seat.name, self._once[seat.name][0])
            if seat.uses_gold:
                continue
            warn_if_no_label_is_shared(seat.name, layer, gold.labels)
            if leak := leak_of(seat, *self._once[seat.name]):
                self.leaks[seat.name] = leak
            elif self._once[seat.name][1].annotated.any():  # else its worth is unknown
                guides.append(Guide(seat.stands_by(layer)))
                self.guiding.append(seat)
        for seat in seats:
            if seat.is_refitted and isinstance(seat.member, Teacher):
                seat.member.guides = guides

    def of_fold(self, held: Bools, sample: Callable[[Corpus], Corpus]) -> Opinions:
        """Over a `sample` of the raw text, by members that were trained without the `held` gold."""
        gold, raw = self._folds.units, sample(self._raw)
        text = Corpus.concat([raw, gold[held]])

        def layers(seat: Seat) -> tuple[Corpus, Corpus]:
            if seat.name in self.leaks:
                return replace(raw, name=seat.name), replace(
                    gold[held].unannotated(), name=seat.name
                )
            if not seat.is_refitted:
                on_raw, on_gold = self._once[seat.name]
                return sample(on_raw), on_gold[held]
            with muted():
                layer = seat.label(text, gold[~held])
            return layer[: len(raw)], layer[len(raw) :]

        on_raw, on_gold = zip(*ordered_map(layers, self.seats, self._jobs), strict=True)
        return Opinions(list(on_raw), list(on_gold))

    def final(self) -> list[Corpus]:
        def layer(seat: Seat) -> Corpus:
            if not seat.is_refitted:
                return self._once[seat.name][0]
            log.info(f"Labelling with {seat.name}.")
            with muted():
                own = seat.label(self._raw, self._folds.units)
            warn_if_it_never_fires(seat.name, own)
            return own

        return list(ordered_map(layer, self.seats, self._jobs))
