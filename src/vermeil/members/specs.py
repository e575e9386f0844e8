"""Builds members from specs of the form `KIND[OPTION=VALUE,...]:TARGET`.

The options stand before the first colon, so the target (a path, a URL or a command line) is taken
as it is, whatever it holds.
"""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vermeil.errors import UsageError
from vermeil.members.base import BatchMember
from vermeil.members.protocol import Member
from vermeil.members.running import member_errors
from vermeil.members.taggers import TaggerMember, member_of_tagger
from vermeil.settings.files import ReadOptions
from vermeil.taggers import TAGGERS, Tagger, new_tagger

_SPEC = re.compile(r"(?P<kind>\w+)(?:\[(?P<options>[^\]]*)\])?(?::(?P<target>.*))?", re.DOTALL)
_SYNTAX = (
    "Write KIND:TARGET or KIND[OPTION=VALUE,...]:TARGET, as in gazetteer[case=ignore]:terms.txt."
)
_COMMON_OPTIONS = ("map", "label", "name")


@dataclass(frozen=True)
class _MemberKind:
    class_path: str  # The module and the class, which is imported on first use.
    target: str
    options: dict[str, Callable[[str], Any]] = field(default_factory=dict)
    context: tuple[str, ...] = ()  # The other arguments that the constructor takes.


_KINDS = {
    "encoder": _MemberKind(
        "taggers.FineTunedEncoder", "HUB_NAME_OR_FOLDER", {"epochs": int, "rate": float}, ("seed",)
    ),
    "pretrained": _MemberKind("taggers.PretrainedEncoder", "HUB_NAME_OR_FOLDER"),
    "spacy": _MemberKind("spacy_pipeline.SpacyPipeline", "NAME", {"spans": str}),
    "gazetteer": _MemberKind(
        "gazetteer.Gazetteer", "FILE", {"case": str, "column": int, "layout": str}, ("labels",)
    ),
    "llm": _MemberKind(
        "llm.LanguageModel",
        "URL",
        {
            "model": str,
            "examples": int,
            "guide": str,
            "key_env": str,
            "jobs": int,
            "timeout": float,
            "retries": int,
            "reasoning_effort": str,
            "max_tokens": int,
            "token_budget": int,
        },
        ("labels", "seed"),
    ),
    "command": _MemberKind("command.CommandMember", "PROGRAM", {"timeout": float}),
    "model": _MemberKind("taggers.SavedModel", "DIR"),
    "file": _MemberKind("layer_file.LayerFile", "ANNOTATIONS", {"annotator": str}, ("reading",)),
}
_PLAIN_TAGGERS = [name for name in TAGGERS if name not in _KINDS]


def member_from(
    spec: str | Member | Tagger, *, seed: int = 0, reading: ReadOptions | None = None
) -> Member:
    """Return the member that a spec describes.

    Args:
        spec: A string such as `"gazetteer:terms.txt"`, a tagger (trained or not) or a member.
        seed: The random seed for a member that learns.
        reading: How a `file:` member reads its file.

    Returns:
        A member for `run_member` or `vermeil.silver`.

    Example:
        >>> member = member_from("maxent[label=PER]")
    """
    if isinstance(spec, Tagger):
        return member_of_tagger(spec)
    if isinstance(spec, str):
        return _from_text(spec, seed, reading or {})
    if isinstance(spec, Member) and isinstance(spec.name, str) and not isinstance(spec, type):
        return spec
    raise UsageError(
        f"{spec!r} is not a member. Give a spec, a tagger, or an object with a name and a method "
        "annotate(text, gold)."
    )


def spec_target(text: str) -> str | None:
    """Return what follows the colon of a spec ("" if nothing does), or None if this is no spec."""
    parts = _SPEC.fullmatch(text.strip())
    if parts is None:
        return None
    if parts["target"] is None:
        return "" if parts["kind"] in _PLAIN_TAGGERS else None
    return parts["target"] if len(parts["kind"]) > 1 else None  # One letter is a Windows drive.


def _from_text(spec: str, seed: int, reading: ReadOptions) -> Member:
    parts = _SPEC.fullmatch(spec.strip())
    if not parts:
        raise UsageError(f"{_without_secrets(spec)!r} is not a member. {_SYNTAX}")
    kind_name, target = parts["kind"], parts["target"]
    kind = _KINDS.get(kind_name)
    if kind is None and kind_name not in _PLAIN_TAGGERS:
        known = [*_PLAIN_TAGGERS, *(f"{name}:{own.target}" for name, own in _KINDS.items())]
        raise UsageError.unknown("member", kind_name, known)
    if bool(kind) != bool(target):
        shape = f"{kind_name}:{kind.target}" if kind else f"{kind_name} alone"
        raise UsageError(f"{spec!r} is not a member. Write {shape}.")
    given = _split_options(kind_name, parts["options"] or "", kind)
    labels, renaming = given.pop("label", []), dict(map(_pair, given.pop("map", [])))
    name = given.pop("name", [_without_secrets(spec) if kind_name == "llm" else spec])[-1].strip()
    member: BatchMember
    if kind is None:
        member = TaggerMember(new_tagger(kind_name, seed))
    else:
        options = {key: _value(key, values[-1], kind.options[key]) for key, values in given.items()}
        context = {"seed": seed, "reading": reading, "labels": labels}
        module, _, class_name = kind.class_path.partition(".")
        make = getattr(importlib.import_module(f"{__package__}.{module}"), class_name)
        with member_errors(name):
            member = make(target, **options, **{key: context[key] for key in kind.context})
    member.name, member.renaming, member.labels = name, renaming, labels
    return member


def _split_options(kind_name: str, text: str, kind: _MemberKind | None) -> dict[str, list[str]]:
    known = [*(kind.options if kind else ()), *_COMMON_OPTIONS]
    given: dict[str, list[str]] = {}
    for item in filter(str.strip, text.split(",")):
        key, _, value = (part.strip() for part in item.partition("="))
        if key not in known:
            raise UsageError.unknown(f"{kind_name} option", key, known)
        if not value:
            raise UsageError(f"The option {key} has no value. {_SYNTAX}")
        given.setdefault(key, []).append(value)
    return given


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = (part.strip() for part in text.partition("="))
    if not (old and equals):
        raise UsageError(f"map={text} is incomplete. Write map=OLD=NEW, or map=OLD= to drop OLD.")
    return old, new


def _value(key: str, text: str, convert: Callable[[str], Any]) -> Any:
    if convert is str:
        return text
    may_be_zero = key in ("retries", "examples", "column", "token_budget")
    try:
        number = convert(text)
    except ValueError:
        number = -1
    if not (0 < number < 1e9 or (may_be_zero and number == 0)):
        wanted = "a whole number" if convert is int else "a number"
        limit = "from 0" if may_be_zero else "above 0"
        raise UsageError(f"{key}={text} is not valid. Give {wanted} {limit}.")
    return number


def _without_secrets(spec: str) -> str:
    """Remove any password or key from a URL, because names go into reports and files."""
    return re.sub(r"(?<=://)[^/]*@|\?.*|(?<=key_env)=[^,\]]*", "", spec)
