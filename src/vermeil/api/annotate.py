"""`vermeil.annotate`, which serves the annotation page."""

import sys
import threading
import webbrowser
from contextlib import closing, suppress
from dataclasses import fields
from typing import Any, Unpack

from vermeil.errors import UsageError
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.files.source import Source
from vermeil.io.corpora import Inputs
from vermeil.settings.annotation import AnnotateSettings, LoopSettings
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.workflows.annotation import AnnotationLoop, AnnotationSession, ReviewSession
from vermeil.workflows.annotation.actions import PageActions
from vermeil.workflows.annotation.server import PageServer
from vermeil.workflows.annotation.session import AnnotationCounts


@takes_settings(AnnotateSettings)
def annotate(
    raw: Inputs,
    output: PathName,
    *,
    gold: Inputs | None = None,
    rules: Any = None,
    guidelines: PathName | None = None,
    review: Inputs | None = None,
    settings: AnnotateSettings,
    **reading: Unpack[ReadOptions],
) -> AnnotationCounts:
    """Serve a page for annotating text with a model in the loop, until interrupted by Ctrl-C.

    To give the answers from a script, use `AnnotationLoop`.

    Args:
        raw: The text to annotate or, with `review`, the corpus to correct.
        output: The folder for the answers, `gold.jsonl` and `model/`. A rerun resumes from it.
        gold: Earlier annotation, which the model learns from too.
        rules: A file with the columns `term,label`, whose matches are suggested.
        guidelines: A text file to show beside the sentences.
        review: The findings of `audit` or the disputes of `merge`. The page goes through them,
            and the folder gets `corrected.jsonl`.

    Returns:
        The counts of `sentences`, `labels` and `annotators` in the folder.
    """
    if review and (gold or rules is not None or settings.labels or settings.vectors):
        raise UsageError(
            "`review=...` trains no model, so it takes no `labels=...`, `gold=...`, `rules=...` "
            "or `vectors=...`."
        )
    text = "" if guidelines is None else Source(guidelines, {}).whole_text()
    with closing(PageServer(settings.host, settings.port)) as server:
        session: AnnotationSession
        if review:
            session = ReviewSession(raw, output, review, settings.annotator, **reading)
        else:
            options = {field.name: getattr(settings, field.name) for field in fields(LoopSettings)}
            session = AnnotationLoop(raw, output, gold=gold, rules=rules, **options, **reading)
        with session, suppress(KeyboardInterrupt):
            _announce(server, settings.browser)
            server.run(PageActions(session, text, asks_name=not server.is_local))
    return session.result()


def _announce(server: PageServer, opens_browser: bool) -> None:
    # These are warnings so that Python shows them by default.
    log.warning(f"Open {server.url} to annotate. Each answer is saved at once. Ctrl-C stops.")
    if not server.is_local:
        log.warning(
            "Anyone who has this address can read the text and answer under any name. "
            "The connection is not encrypted, so use it only on a network that you trust."
        )
    if opens_browser and sys.stderr.isatty():
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
