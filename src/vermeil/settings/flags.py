"""How the command line spells Python's parameters.

Messages and help texts name a parameter as Python code between backticks: `gold=...`,
`trim=True`, `encoding="cp1252"`. The command line rewrites those as its own options when it
prints them, so each message is written once and suits both.
"""

import ast
import re
import shlex

_RENAMED = {
    "drop_labels": "drop-label",
    "from_format": "from",
    "groups": "features",
    "keep_labels": "keep-label",
    "labels": "label",
    "lengths": "ngrams",
    "map_labels": "map",
    "members": "member",
    "to_format": "to",
    "weights": "weight",
}
_PARAMETER = re.compile(r"`([a-z_]+)=([^`\n]+)`")


def flag_for(parameter: str) -> str:
    """Return the option that stands for a Python parameter: `--per-label` for `per_label`."""
    return "--" + _RENAMED.get(parameter, parameter.replace("_", "-"))


def with_flags(message: str) -> str:
    """Return `message` with each Python parameter written as a command-line option."""
    return _PARAMETER.sub(lambda match: _as_typed(flag_for(match[1]), match[2]), message)


def _as_typed(flag: str, code: str) -> str:
    try:
        value = ast.literal_eval(code)
    except (ValueError, SyntaxError):  # a placeholder, such as NAME
        return f"{flag} {code}"
    if value is True or value is ...:
        return flag
    if value is False:
        return f"--no-{flag[2:]}"
    if isinstance(value, dict):
        value = [f"{key}={own}" for key, own in value.items()]
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {shlex.quote(str(own))}" for own in values)
