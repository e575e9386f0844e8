"""spaCy's default named-entity recogniser.

python -m benchmarks.spacy_peer train TRAIN.spacy MODEL
python -m benchmarks.spacy_peer tag MODEL RAW.jsonl OUT.jsonl
"""

import json
import sys
from pathlib import Path

import spacy
from spacy.training import Corpus
from spacy.util import minibatch

EPOCHS = 1  # it needs several to be accurate, and each takes as long as the first


def train(docs: Path, model: Path) -> None:
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    examples = list(Corpus(docs)(nlp))
    optimiser = nlp.initialize(lambda: examples)
    for _ in range(EPOCHS):
        for batch in minibatch(examples, 8):
            nlp.update(batch, sgd=optimiser)
    nlp.to_disk(model)


def tag(model: Path, raw: Path, output: Path) -> None:
    nlp = spacy.load(model)
    with raw.open(encoding="utf-8") as lines, output.open("w", encoding="utf-8") as stream:
        records = ((record["text"], record) for record in map(json.loads, lines))
        for doc, record in nlp.pipe(records, as_tuples=True, batch_size=64):
            spans = [
                {"start": e.start_char, "end": e.end_char, "label": e.label_} for e in doc.ents
            ]
            stream.write(json.dumps({**record, "spans": spans}) + "\n")


if __name__ == "__main__":
    {"train": train, "tag": tag}[sys.argv[1]](*map(Path, sys.argv[2:]))
