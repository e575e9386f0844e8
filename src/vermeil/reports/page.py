"""`Page`, which puts blocks into one HTML file with the shared style sheet and script."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from vermeil.errors import InputError
from vermeil.files.output import PathName, atomic_write
from vermeil.reports.conclusion import Conclusion
from vermeil.reports.terms import explain_terms

_FOLDER = Path(__file__).parent / "templates"
TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

Block = Markup | None  # A page leaves out None, so a block can be conditional.


@dataclass(frozen=True)
class Page:
    """A report with a title, a line that says what it is about (`lead`) and a sequence of blocks.

    Its `conclusion` is shown before the blocks. Only a notebook's fragments go without one.
    """

    title: str
    lead: str
    blocks: Sequence[Block]
    conclusion: Conclusion | None = None

    def html(self, whole: bool = True) -> str:
        """Return an HTML document or, if not `whole`, a fragment with scoped styles for a notebook."""
        script = "".join(
            (_FOLDER / name).read_text("utf-8") for name in ("filters.js", "sorting.js")
        )
        html = TEMPLATES.get_template("page.html" if whole else "content.html").render(
            page=self,
            style=Markup((_FOLDER / "style.css").read_text("utf-8")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return explain_terms(html)

    def write(self, path: PathName) -> None:
        """Write the page. It never replaces a file whose name does not end in `.html`."""
        _refuse_replacing_data(Path(path))
        content = self.html().encode("utf-8", "xmlcharrefreplace")
        with atomic_write(path) as stream:
            stream.write(content)


def _refuse_replacing_data(path: Path) -> None:
    """Protect a corpus from a user who forgets that the report option takes a file name."""
    if path.is_file() and path.stat().st_size and not {".html", ".htm"} & set(path.suffixes):
        cause = "a page would replace this file"
        raise InputError.at(path, None, cause, "Give the page a name that ends in .html.")
