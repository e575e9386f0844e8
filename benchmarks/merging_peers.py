"""Runs one of skweak's or crowd-kit's aggregators. It needs only those packages, not Vermeil.

Reads the annotators' lines from tokenised JSON Lines, as `vermeil merge` does. Writes JSON with
the merged token spans and the seconds that fitting and labelling took.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

Spans = list[list]


def read_task(path: str) -> dict:
    """Return the labels and, per document, its words and each annotator's token spans."""
    documents, labels = {}, set()
    with Path(path).open(encoding="utf-8") as lines:
        for line in map(json.loads, lines):
            if line["id"] not in documents:
                words = [line["text"][start:end] for start, end in line["tokens"]]
                documents[line["id"]] = {"words": words, "layers": {}}
            starts, ends = zip(*line["tokens"], strict=True)
            documents[line["id"]]["layers"][line["annotator"]] = [
                [starts.index(s["start"]), ends.index(s["end"]) + 1, s["label"]]
                for s in line["spans"]
            ]
            labels.update(span["label"] for span in line["spans"])
    return {"labels": sorted(labels), "documents": list(documents.values())}


def run_skweak(task: dict, method: str) -> tuple[list[Spans], float]:
    import spacy
    from skweak import generative, voting
    from spacy.tokens import Doc, Span

    vocabulary = spacy.blank("en").vocab
    docs = []
    for document in task["documents"]:
        doc = Doc(vocabulary, words=document["words"])
        for name, spans in document["layers"].items():
            doc.spans[name] = [Span(doc, *span) for span in spans]
        docs.append(doc)
    began = time.process_time()
    if method == "skweak-vote":
        model = voting.SequentialMajorityVoter("merged", task["labels"])
    else:
        model = generative.HMM("merged", task["labels"])
        model.fit(docs)
    found = [[[s.start, s.end, s.label_] for s in model(doc).spans["merged"]] for doc in docs]
    return found, time.process_time() - began


def run_dawid_skene(task: dict) -> tuple[list[Spans], float]:
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    rows, offset = [], 0
    for document in task["documents"]:
        for name, spans in document["layers"].items():
            tags = ["O"] * len(document["words"])
            for first, last, label in spans:
                tags[first:last] = [f"B-{label}"] + [f"I-{label}"] * (last - first - 1)
            rows += [(offset + t, name, tag) for t, tag in enumerate(tags)]
        offset += len(document["words"])
    table = pd.DataFrame(rows, columns=["task", "worker", "label"])
    began = time.process_time()
    tags = iter(DawidSkene(n_iter=100).fit_predict(table).sort_index())
    seconds = time.process_time() - began
    found = []
    for document in task["documents"]:
        found.append(spans := [])
        for t, tag in zip(range(len(document["words"])), tags, strict=False):
            if tag[0] == "I" and spans and spans[-1][1:] == [t, tag[2:]]:
                spans[-1][1] += 1
            elif tag != "O":
                spans.append([t, t + 1, tag[2:]])
    return found, seconds


def main() -> None:
    method, source, target = sys.argv[1:]
    task = read_task(source)
    with contextlib.redirect_stdout(sys.stderr):
        found, seconds = (
            run_dawid_skene(task) if method == "crowd-kit" else run_skweak(task, method)
        )
    Path(target).write_text(json.dumps({"spans": found, "seconds": seconds}))


if __name__ == "__main__":
    main()
