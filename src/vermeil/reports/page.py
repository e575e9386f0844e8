"""The frame that every page shares."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from vermeil.errors import InputError
from vermeil.files.output import PathName, atomic_write

_FOLDER = Path(__file__).parent / "templates"
TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

Block = Markup | None  # None is left out, so that a part can be conditional


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    blocks: Sequence[Block]

    def html(self, whole: bool = True) -> str:
        """A whole document, or else a fragment for a notebook, whose styles reach nothing else."""
        script = (_FOLDER / "filters.js").read_text("utf-8")
        return TEMPLATES.get_template("page.html" if whole else "content.html").render(
            page=self,
            style=Markup((_FOLDER / "style.css").read_text("utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def write(self, path: PathName) -> None:
        _refuse_replacing_data(Path(path))
        content = self.html().encode("utf-8", "xmlcharrefreplace")
        with atomic_write(path) as stream:
            stream.write(content)


def _refuse_replacing_data(path: Path) -> None:
    """`--report a.jsonl b.jsonl`, typed as if the option took no value, must not cost a corpus."""
    if path.is_file() and path.stat().st_size and not {".html", ".htm"} & set(path.suffixes):
        cause = "a page would replace this file"
        raise InputError.at(path, None, cause, "Give the page a name that ends in .html.")
