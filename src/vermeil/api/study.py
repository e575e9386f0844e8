"""`study`: one experimental design on an annotated corpus."""

from pathlib import Path
from typing import Any, cast

import numpy as np
import orjson

from vermeil.api.runs import writes_from
from vermeil.api.silver import silver
from vermeil.corpus import Corpus
from vermeil.corpus.asked import asked_mask
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName, atomic_write
from vermeil.io.inputs import Inputs, as_list, check_output, read
from vermeil.reports.page import Page
from vermeil.reports.study import page_of
from vermeil.settings.files import ReadOptions
from vermeil.studies import STUDIES, Materials, Study
from vermeil.studies.outcome import Reproduction
from vermeil.studies.training import Silent
from vermeil.taggers import Tagger

_RESULTS, _REPORT, _TRIALS = "results.json", "report.html", "trials"


@writes_from("corpus")
def study(
    name: str,
    corpus: Inputs,
    output: PathName | None = None,
    *,
    test: Inputs | None = None,
    source: Inputs | None = None,
    plain: Inputs | None = None,
    rules: Inputs | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Study:
    """Run the study `name`. `options` are the study's own, `seed`, and those for reading files.

    For `substitute`, `corpus` is the source and then the target, or the target if `source` is
    given. `plain` holds the documents as running text, and the rule chunker learns from `rules`.
    The folder `output` gets `results.json` and `report.html`, and keeps finished trials, so that
    the same call resumes a stopped study.
    """
    if name not in STUDIES:
        raise UsageError.unknown("study", name, STUDIES)
    reading = cast(
        ReadOptions, {k: options.pop(k) for k in ReadOptions.__optional_keys__ & options.keys()}
    )
    inputs = as_list(corpus)
    given = {"test": test, "source": source, "plain": plain, "rules": rules}
    others = {role: items for role, own in given.items() if (items := as_list(own))}
    if "source" in STUDIES[name].takes and "source" not in others and len(inputs) == 2:
        others["source"], inputs = inputs[:1], inputs[1:]
    design = STUDIES[name].of(options | others)
    check_folder(output, inputs, *others.values())
    texts = others.pop("plain", None)
    materials = Materials(
        _annotated(inputs, reading),
        _default_silver,
        plain=read(texts, **_of_text(reading)) if texts else None,
        **{role: _annotated(items, reading) for role, items in others.items()},
    )
    result = design.run(materials, None if output is None else Path(output, _TRIALS), jobs)
    if output is not None:
        write_results(result, page_of(result), Path(output))
    return result


def check_folder(output: PathName | None, *inputs: Inputs) -> None:
    if output is None:
        return
    if output == "-" or (Path(output).exists() and not Path(output).is_dir()):
        raise InputError.at(output, None, "this is not a folder", "Name a folder for the output.")
    for name in (_RESULTS, _REPORT):
        check_output(Path(output, name), *inputs)


def write_results(result: Study | Reproduction, page: Page, folder: Path) -> None:
    with atomic_write(folder / _RESULTS) as stream:
        stream.write(orjson.dumps(result.to_json(), option=orjson.OPT_INDENT_2) + b"\n")
    page.write(folder / _REPORT)
    log.info(f"Wrote {folder / _RESULTS} and {folder / _REPORT}.")


def _of_text(reading: ReadOptions) -> ReadOptions:
    """The options that still apply to a second copy, which may be in another format."""
    return cast(ReadOptions, {k: reading.get(k) for k in ("text_field", "id_field", "encoding")})


def _annotated(inputs: Inputs, reading: ReadOptions) -> Corpus:
    """The documents that were judged throughout, since a study hides and reveals whole answers."""
    corpus = read(inputs, **reading)
    if not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give --column."
        raise InputError.at(corpus.name, None, "there are no spans in it", remedy)
    if len(set(corpus.annotators)) > 1 and len(set(corpus.written_ids())) < len(corpus):
        cause = "several annotators judged the same documents"
        raise InputError.at(corpus.name, None, cause, "Make one layer with `vermeil merge`.")
    # Some short texts recur in any corpus, but copies would be on both sides of every split.
    if len(set(corpus.fingerprints.tolist())) <= len(corpus) // 2:
        cause = "most of its texts occur more than once"
        remedy = "Give each document once; a copy as running text goes to --plain."
        raise InputError.at(corpus.name, None, cause, remedy)
    whole = asked_mask(corpus, corpus.base[:-1], corpus.base[1:] - 1, corpus.labels).all(axis=1)
    if not whole.any():
        cause = "no document is annotated throughout, for every label"
        raise InputError.at(corpus.name, None, cause, "Select with --cut, or use --keep-label.")
    if partial := int((~whole).sum()):
        log.warning(
            f"{corpus.name}: passed over {count_noun(partial, 'document')} not annotated throughout."
        )
    kept = corpus[whole & np.array([bool(text.strip()) for text in corpus.texts])]
    return kept.with_spans(kept.spans)


def _default_silver(raw: Corpus, gold: Corpus | None, source: Corpus | None, seed: int) -> Tagger:
    if not any(len(given.spans) for given in (gold, source) if given):
        return Silent()
    return silver(raw, gold=gold, source=source, estimate=False, seed=seed, jobs=1).model
