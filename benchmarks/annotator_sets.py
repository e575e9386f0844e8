"""Sets with several labellers and a gold standard: crowds, rules and committees of taggers."""

import difflib
import gzip
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

import vermeil
from benchmarks import corpora
from vermeil import Corpus, Document, Span
from vermeil.corpus.schemes import tags_to_spans

WRENCH = {"bc5cdr": "BC5CDR", "ncbi": "NCBI-Disease", "laptop": "LaptopReview", "conll": "CoNLL"}
SETS = ("mturk", *WRENCH)
# A committee's corpus, its taggers, the sentences that each learns from, and whether they share them.
COMMITTEES = {
    "conll-3": ("conll2003", ("crf", "maxent", "svm"), 200, True),
    "conll-5": ("conll2003", ("crf", "hmm", "maxent", "svm", "transformation"), 1000, True),
    "dutch-3": ("dutch", ("crf", "hmm", "maxent"), 1000, True),
    "tweets-4": ("btc", ("crf", "hmm", "maxent", "svm"), 400, True),
    "chunks-5": ("conll2000", ("crf", "hmm", "maxent", "svm", "transformation"), 100, True),
    "chunks-3": ("conll2000", ("hmm", "maxent", "svm"), 500, True),
    "tweets-crfs": ("btc", ("crf",) * 3, 1500, False),
    "spanish-crfs": ("spanish", ("crf",) * 3, 300, False),
}
_COMMITTEE_SENTENCES = 1500

TokenSpans = Iterable[Sequence]  # first token, last token (exclusive), label


@dataclass(frozen=True)
class AnnotatorSet:
    """Methods are fitted on all of `layers`, and scored on the documents of `gold`."""

    layers: list[Corpus]
    gold: Corpus


def load(name: str, data: Path, tuning: bool = False) -> AnnotatorSet:
    """With `tuning`, a set that holds none of the scored text, to choose settings on."""
    if name == "mturk":
        return _mturk_val(data) if tuning else _mturk_third(data)
    if name in COMMITTEES:
        return _committee(name, data, tuning)
    return wrench(data / "wrench" / WRENCH[name], tuning)


def _committee(name: str, data: Path, tuning: bool) -> AnnotatorSet:
    """Taggers that learn from little gold, and so make many of the same mistakes."""
    corpus, taggers, sentences, share_gold = COMMITTEES[name]
    splits = corpora.load(corpus, data)
    text = splits.dev if tuning else splits.test
    gold = corpora.draw_sentences(text, min(_COMMITTEE_SENTENCES, len(text.sentences)), 0)[0]
    gold = replace(gold, ids=list(map(str, range(len(gold)))))
    layers = []
    for number, tagger in enumerate(taggers):
        seed = 10 * tuning + (0 if share_gold else number)
        training = corpora.draw_sentences(splits.tuning, sentences, seed)[0]
        spans = vermeil.train(training, tagger=tagger).tag(gold.unannotated()).spans
        layers.append(gold.with_spans(spans, f"{tagger}-{number}"))
    return AnnotatorSet(layers, gold)


def _document(id: str, words: list[str], spans: TokenSpans, annotator: str | None) -> Document:
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return Document(
        " ".join(words),
        [Span(starts[first], starts[last] - 1, label) for first, last, label in spans],
        id,
        annotator,
        tokens=[(start, start + len(word)) for start, word in zip(starts, words, strict=False)],
    )


def wrench(folder: Path, tuning: bool, functions: str = "lf_rec") -> AnnotatorSet:
    meta = json.loads((folder / "meta.json").read_text())
    rows = {
        f"{split}-{key}": row
        for split in ("train", "valid", *(() if tuning else ("test",)))
        if (path := folder / f"{split}.json.gz").exists()
        for key, row in json.loads(gzip.decompress(path.read_bytes())).items()
    }
    words = {id: [w.strip() or "_" for w in row["data"]["text"]] for id, row in rows.items()}
    gold = Corpus.of(_document(id, words[id], row["label"], None) for id, row in rows.items())
    bounds = gold.tokens.bounds(len(gold))
    layers = []
    for name in meta[functions]:
        column = meta["lf"].index(name)
        found = [
            (doc, bounds[doc] + first, bounds[doc] + last - 1, meta["entity_types"].index(label))
            for doc, row in enumerate(rows.values())
            for first, last, label in row["weak_labels"][column]
        ]
        doc, first, last, label = np.array(found, np.int64).reshape(-1, 4).T
        spans = gold.spans.build(
            doc, gold.tokens.start[first], gold.tokens.end[last], label, meta["entity_types"]
        )
        layers.append(replace(gold.with_spans(spans, name), name=name))
    return AnnotatorSet(layers, gold[np.array([tuning or id.startswith("test") for id in rows])])


def _sentences(text: str) -> list[list[list[str]]]:
    blocks = (block.splitlines() for block in text.replace("\r", "").split("\n\n"))
    return [rows for block in blocks if (rows := [ln.split() for ln in block if ln.strip()])]


def _third(data: Path, name: str) -> list[list[list[str]]]:
    return _sentences(
        gzip.decompress((data / f"mturk-ner/one-third/{name}.txt.gz").read_bytes()).decode()
    )


def _mturk_third(data: Path) -> AnnotatorSet:
    gold, answers = [], []
    pairs = zip(_third(data, "ground_truth"), _third(data, "answers"), strict=True)
    for number, (truth, rows) in enumerate(pairs):
        words, *columns = map(list, zip(*rows, strict=True))
        gold.append(_document(str(number), words, tags_to_spans([r[-1] for r in truth]), None))
        for worker, tags in enumerate(columns):
            if set(tags) != {"?"}:
                spans = tags_to_spans(["O" if tag == "?" else tag for tag in tags])
                answers.append(_document(str(number), words, spans, f"w{worker}"))
    return AnnotatorSet([Corpus.of(answers)], Corpus.of(gold))


def _files(archive: Path, prefix: str) -> dict[str, str]:
    with tarfile.open(archive) as tar:
        return {
            member.name.removeprefix(prefix): tar.extractfile(member).read().decode()
            for member in tar
            if member.isfile() and member.name.startswith(prefix)
        }


def _mturk_val(data: Path) -> AnnotatorSet:
    """The `val` articles that are not in the scored third, with answers moved to their tokens."""
    scored = {
        tuple(row[0] for row in rows) for rows in _third(data, "ground_truth") if len(rows) > 7
    }
    files = _files(data / "mturk-ner/task1.tar.gz", "task1/val/")
    by_task = defaultdict(dict)
    for path, text in sorted(files.items()):
        *_, worker, task = path.split("/")
        by_task[task][worker] = _sentences(text)
    gold, answers = [], []
    for task, versions in by_task.items():
        truth = versions.pop("ground_truth")
        if not versions or any(tuple(row[0] for row in rows) in scored for rows in truth):
            continue
        words = [row[0] for rows in truth for row in rows]
        moved = {worker: _tags_on(words, own) for worker, own in versions.items()}
        for rows, end in zip(truth, accumulate(map(len, truth)), strict=True):
            id, own = f"{task}-{end}", slice(end - len(rows), end)
            gold.append(_document(id, words[own], tags_to_spans([r[-1] for r in rows]), None))
            answers += [
                _document(id, words[own], tags_to_spans(tags[own]), worker)
                for worker, tags in moved.items()
            ]
    return AnnotatorSet([Corpus.of(answers)], Corpus.of(gold))


def _tags_on(words: list[str], sentences: list[list[list[str]]]) -> list[str]:
    """A worker's tags on `words`. A word that the worker's file spells differently takes the tag
    of its first piece."""
    rows = [row for rows in sentences for row in rows if len(row) == 2]
    tags = ["O"] * len(words)
    matcher = difflib.SequenceMatcher(None, words, [row[0] for row in rows], autojunk=False)
    for _, first, last, own_first, own_last in matcher.get_opcodes():
        for word, row in zip(range(first, last), rows[own_first:own_last], strict=False):
            tags[word] = row[1]
    return tags


def pico(data: Path, tuning: bool = False) -> tuple[AnnotatorSet, dict[str, Corpus]]:
    """The crowd and the reference, and the published aggregations by name.

    PICO has no development split, so with `tuning` the reference has every third abstract.
    """
    files = _files(data / "pico/pico.tar.gz", "")

    def lines(name: str) -> list[Document]:
        records = map(
            json.loads, files[f"annotations/acl17-test/PICO-annos-{name}.json"].splitlines()
        )
        return [
            Document(text, [Span(a, min(b, len(text)), "P") for a, b in spans], r["docid"], who)
            for r in records
            for text in [files[f"docs/{r['docid']}.txt"]]
            for who, spans in r["Participants"].items()
        ]

    published = defaultdict(list)
    for document in lines("crowdsourcing-agg"):
        published[document.annotator].append(document)
    reference = lines("professional")[:: 3 if tuning else 1]
    crowd = AnnotatorSet([Corpus.of(lines("crowdsourcing"))], Corpus.of(reference))
    return crowd, {name: Corpus.of(documents) for name, documents in published.items()}
