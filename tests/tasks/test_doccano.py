"""What doccano needs of a batch, and how its export comes back."""

import json
import zipfile

import vermeil
from vermeil import Document, Span


def test_uploaded_suggestions_are_not_the_uploaders_answers(cli, tmp_path):
    gold = [Document("Ada left Leeds. It rained.", [Span(0, 3, "PER")])]
    vermeil.train(gold * 5, tmp_path / "model")
    vermeil.write([Document(gold[0].text), Document("Ada left.")], tmp_path / "raw.jsonl")
    cli("tasks", "export", "raw.jsonl", "--model", "model", "--to", "doccano", "-o", "b")
    upload = (tmp_path / "b/tasks.jsonl").read_text("utf-8")
    tasks = list(map(json.loads, upload.splitlines()))
    assert len({tuple(task) for task in tasks}) == 1 and any(task["label"] for task in tasks)
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("admin.jsonl", upload)
        archive.writestr("ann.jsonl", "\n".join(json.dumps(t | {"label": []}) for t in tasks))
    cli("tasks", "import", "export.zip", "--batch", "b", "--all-read", "-o", "out.jsonl")
    assert set(vermeil.read(tmp_path / "out.jsonl").annotators) == {"ann"}
