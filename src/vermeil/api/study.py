"""`study`, which runs one experiment on an annotated corpus."""

from functools import partial
from pathlib import Path
from typing import Unpack, cast

import numpy as np
import orjson

from vermeil.api.runs import writes_from
from vermeil.api.silver import silver
from vermeil.arrays import Bools
from vermeil.corpus import Corpus
from vermeil.corpus.asked import asked_mask
from vermeil.corpus.excerpts import cut
from vermeil.corpus.segmentation.segmenter import segment
from vermeil.errors import InputError, UsageError
from vermeil.feedback import count_noun, log
from vermeil.files.output import PathName, atomic_write
from vermeil.io.corpora import Inputs, as_list, check_output, read
from vermeil.reports.page import Page
from vermeil.reports.study import page_of
from vermeil.settings.files import ReadOptions
from vermeil.settings.options import takes_settings
from vermeil.settings.study import StudySettings
from vermeil.studies import STUDIES, Reproduction, Study, StudyInputs
from vermeil.studies.design import EmptyTagger
from vermeil.taggers import Tagger

_RESULTS, _REPORT, _TRIALS = "results.json", "report.html", "trials"


@takes_settings(StudySettings)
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
    settings: StudySettings,
    **reading: Unpack[ReadOptions],
) -> Study:
    """Run an experiment on an annotated corpus, with intervals and significance tests.

    Each study takes only some of the options, and fits those left out to the size of the corpus.

    Args:
        name: `learning-curve`, `substitute`, `supplement`, `silver-quality`, `entity-bearing`,
            `preempt`, `downstream` or `features`.
        corpus: Annotated files or a corpus. For `substitute` without `source`, give the source and
            then the target.
        output: A folder for `results.json`, `report.html` and the finished trials. Calling again
            with the same folder resumes a stopped study.
        test: The test set. By default a part of the corpus is held out.
        source: Gold from another domain, for `substitute`.
        plain: The same documents as running text, which the taggers then label and are tested on.
        rules: Gold on which the transformation chunker is trained once.
        jobs: How many cores to use. The default is all of them.

    Returns:
        The study's `tables`, and the `settings` that it ran with.

    Example:
        >>> result = vermeil.study("supplement", "gold.conll", sizes=[10, 25], repeats=3)
        >>> print(result)
    """
    if name not in STUDIES:
        raise UsageError.unknown("study", name, STUDIES)
    design, inputs = STUDIES[name], as_list(corpus)
    given = {"test": test, "source": source, "plain": plain, "rules": rules}
    others = {role: items for role, own in given.items() if (items := as_list(own))}
    if "source" in design.corpora and "source" not in others and len(inputs) == 2:
        others["source"], inputs = inputs[:1], inputs[1:]
    options = [option for option, value in vars(settings).items() if value is not None]
    design.check_options([*options, *others, *(reading.keys() - ReadOptions.__optional_keys__)])
    check_study_folder(output, inputs, *others.values())
    plain_inputs = others.pop("plain", None)
    read_gold = partial(_read_complete_gold, reading=reading, divide=design.uses_partial_documents)
    data = StudyInputs(
        read_gold(inputs),
        _default_silver,
        plain=read(plain_inputs, **_text_options(reading)) if plain_inputs else None,
        **{role: read_gold(items) for role, items in others.items()},
    )
    result = design(settings, data).run(None if output is None else Path(output, _TRIALS), jobs)
    if output is not None:
        write_results(result, page_of(result), Path(output))
    return result


def check_study_folder(output: PathName | None, *inputs: Inputs) -> None:
    """Refuse an output that is not a folder, or whose files would replace an input."""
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


def _text_options(reading: ReadOptions) -> ReadOptions:
    """Return the options that also apply to running text, which may be in another format."""
    return cast(ReadOptions, {k: reading.get(k) for k in ("text_field", "id_field", "encoding")})


def _read_complete_gold(inputs: Inputs, reading: ReadOptions, divide: bool) -> Corpus:
    """Read the fully annotated documents, because a study hides and reveals whole documents.

    With `divide`, gold that is annotated only in part gives its fully annotated sentences.
    """
    corpus = read(inputs, **reading)
    if not len(corpus.spans):
        remedy = "Give annotated text; if the tags are in another column, give `column=...`."
        raise InputError.at(corpus.name, None, "there are no spans in it", remedy)
    if len(set(corpus.annotators)) > 1 and len(set(corpus.written_ids())) < len(corpus):
        cause = "several annotators judged the same documents"
        raise InputError.at(
            corpus.name, None, cause, "Merge their answers first with `vermeil merge`."
        )
    if divide and not _is_complete(corpus).all():
        sentences = cut(corpus, segment(corpus).sentence_table())
        corpus = (
            sentences[is_complete] if (is_complete := _is_complete(sentences)).any() else corpus
        )
    # Some short texts recur in any corpus, but copies would be on both sides of every split.
    if len(set(corpus.fingerprints.tolist())) <= len(corpus) // 2:
        cause = "most of its texts occur more than once"
        remedy = "Give each document once; a copy as running text goes to `plain=...`."
        raise InputError.at(corpus.name, None, cause, remedy)
    is_complete = _is_complete(corpus)
    if not is_complete.any():
        cause = "no document is annotated throughout, for every label"
        remedy = "Select with `cut=True`, or choose labels with `keep_labels=...`."
        raise InputError.at(corpus.name, None, cause, remedy)
    if skipped := int((~is_complete).sum()):
        documents = count_noun(skipped, "document")
        log.warning(f"{corpus.name}: skipped {documents} whose annotation is incomplete.")
    kept = corpus[is_complete & np.array([bool(text.strip()) for text in corpus.texts])]
    return kept.with_spans(kept.spans)


def _is_complete(corpus: Corpus) -> Bools:
    asked = asked_mask(corpus, corpus.base[:-1], corpus.base[1:] - 1, corpus.labels)
    return np.asarray(asked.all(axis=1))


def _default_silver(raw: Corpus, gold: Corpus | None, source: Corpus | None, seed: int) -> Tagger:
    if not any(len(given.spans) for given in (gold, source) if given):
        return EmptyTagger()
    return silver(raw, gold=gold, source=source, estimate=False, seed=seed, jobs=1).model
