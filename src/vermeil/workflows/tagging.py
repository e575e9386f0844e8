"""Sets up what `tag` runs: a model or a ready-made member, with the user's thresholds and rules."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from vermeil.corpus import Corpus
from vermeil.corpus.relabelling import LabelSpellings, known_labels
from vermeil.errors import InputError, UsageError
from vermeil.execution import is_built_in
from vermeil.files.output import PathName
from vermeil.members import Member, gives_candidates, is_slow, member_from
from vermeil.members.running import annotate_batch, member_errors
from vermeil.members.specs import spec_target
from vermeil.members.taggers import TaggerMember
from vermeil.settings.tagging import EVERY_OTHER_LABEL, TagSettings
from vermeil.taggers import ProbabilisticTagger, Tagger, storage
from vermeil.taggers.base import above_thresholds
from vermeil.taggers.rules.reading import read_rules, rule_files
from vermeil.taggers.rules.rule_set import RuleSet


def adjusted(tagger: Tagger, settings: TagSettings) -> Tagger:
    """Return a copy of a tagger with more thresholds and rules, which win over its own."""
    if not settings.thresholds and settings.rules is None:
        return tagger
    result = copy(tagger)
    thresholds = _by_label(settings.thresholds, tagger.labels)
    result.label_thresholds = {**tagger.label_thresholds, **thresholds}
    if settings.rules is not None:
        rules = read_rules(settings.rules, tagger.output_labels)
        result.user_rules = rules + tagger.user_rules if tagger.user_rules else rules
    return result


def _by_label(thresholds: Mapping[str, float], labels: Sequence[str]) -> dict[str, float]:
    """Return the threshold of each of `labels` that has one. Any other label is refused."""
    named, spelt = dict(thresholds), LabelSpellings(labels).of
    default = named.pop(EVERY_OTHER_LABEL, None)
    result = {} if default is None else dict.fromkeys(labels, float(default))
    for name, value in named.items():
        if (label := name if name in labels else spelt(name)) not in labels:
            raise UsageError.unknown("label", name, labels)
        result[label] = float(value)
    return result


@dataclass(frozen=True)
class TaggingPipeline:
    """Tags batches with a tagger, a member, or a tagger whose labels a member's options change.

    Attributes:
        paths: The files that it was made from, which no output may replace.
        thresholds: Those of a member that is no tagger. A tagger holds its own.
        rules: Likewise.
    """

    tagger: Tagger | None
    member: Member | None
    paths: list[Path]
    thresholds: Mapping[str, float]
    rules: RuleSet | None = None

    @classmethod
    def of(cls, model: PathName | Tagger | Member, settings: TagSettings) -> "TaggingPipeline":
        """Load a model folder, or build the member that a spec describes."""
        paths = rule_files(settings.rules)
        if isinstance(model, str | os.PathLike):
            name = os.fspath(model)
            target = None if os.path.lexists(name) else spec_target(name)
            paths += _files_at(name if target is None else target)
            model = _load(name) if target is None else member_from(name)
        if isinstance(model, Tagger):
            return cls(adjusted(model, settings), None, paths, {})
        member = member_from(model)
        if isinstance(member, TaggerMember):
            return cls(adjusted(_ready_tagger(member), settings), member, paths, {})
        rules = None if settings.rules is None else read_rules(settings.rules)
        return cls(None, member, paths, settings.thresholds, rules)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that it gives, or none if they are known only once it has run."""
        return self.tagger.output_labels if self.tagger and not self.member else ()

    @property
    def is_thread_safe(self) -> bool:
        """Whether several batches may be tagged at once. Slow members divide their own work."""
        return self.member is None or not is_slow(self.member)

    @property
    def has_state(self) -> bool:
        """Whether `state` determines all that it does."""
        return self.member is None and is_built_in(self.tagger)

    def state(self) -> object:
        return self.tagger and storage.tagger_state(self.tagger)

    def tag(self, batch: Corpus) -> Corpus:
        if self.tagger is not None:
            tagged = self.tagger.tag(batch)
            return self.member.relabel(tagged) if isinstance(self.member, TaggerMember) else tagged
        assert self.member is not None
        layer = annotate_batch(self.member, batch)
        labels, thresholds = sorted(known_labels(layer)), self.thresholds
        if gives_candidates(self.member):
            thresholds = {EVERY_OTHER_LABEL: ProbabilisticTagger.threshold, **thresholds}
        spans = above_thresholds(layer.spans, _by_label(thresholds, labels))
        if gives_candidates(self.member):
            spans = spans.flattened(spans.score)
        if not self.rules:
            return replace(layer, spans=spans)
        rules = self.rules if {*self.rules.labels} <= {*labels} else self.rules.respelt(labels)
        spans = rules.apply(layer, spans)
        asked = [
            regions
            and [
                r if r.labels is None else replace(r, labels=sorted({*r.labels, *rules.labels}))
                for r in regions
            ]
            for regions in layer.asked
        ]
        return replace(layer, spans=spans[layer.annotated[spans.doc]], asked=asked)


def _files_at(name: str) -> list[Path]:
    if not os.path.lexists(path := Path(name).expanduser()) or not name:
        return []
    return list(path.iterdir()) if path.is_dir() else [path]


def _load(folder: str) -> Tagger:
    if Path(folder).is_file() and Path(folder).name not in ("model.json", "arrays.safetensors"):
        remedy = f"Give the folder that training wrote or, for a term list, gazetteer:{folder}."
        raise InputError.at(folder, None, "this is a file, and a model is a folder", remedy)
    return storage.load(folder)


def _ready_tagger(member: TaggerMember) -> Tagger:
    if member.learns:
        raise UsageError(
            f"{member.name} has to be trained before it can tag. Train it with `vermeil train`, "
            "and give the model's folder."
        )
    with member_errors(member.name):
        return member.trained_tagger(Corpus.of([]), Corpus.of([]), None)
