"""Input files of any size for `benchmarks.commands`, from the Dutch and Spanish CoNLL-2002 sets."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

import vermeil
from benchmarks import corpora
from benchmarks.crowd_workers import Crowd
from vermeil import Corpus, Document, Span
from vermeil.corpus.excerpts import cut

_SEED_SENTENCES = 100
_ERROR_RATE = 0.1  # of each kind: a miss, a wrong label and a shorter span


@dataclass(frozen=True)
class Size:
    """How large the inputs are in each direction."""

    documents: int = 4
    length: int = 100  # sentences in a document
    labels: int = 4
    annotators: int = 3
    readers: int | None = None  # the annotators of each document, if not all
    terms: int = 100
    files: int = 2


@cache
def _sentences(data: Path) -> list[Document]:
    splits = [corpora.load(name, data) for name in ("spanish", "dutch")]
    text = Corpus.concat(part for own in splits for part in (own.train, own.dev, own.test))
    sentences = list({own.text: own for own in cut(text, text.sentences)}.values())
    Random(0).shuffle(sentences)  # so that ten times the sentences are ten times the tokens
    return sentences


def _documents(sentences: list[Document], size: Size) -> list[Document]:
    """Join sentences into documents. More labels divide the four real ones by phrase."""

    def label(span: Span) -> str:
        return f"{span.label}{zlib.crc32(span.text.encode()) % (size.labels // 4)}"

    documents = []
    for first in range(0, len(sentences), size.length):
        own = sentences[first : first + size.length]
        starts = accumulate((len(sentence.text) + 1 for sentence in own), initial=0)
        spans = [
            Span(start + span.start, start + span.end, label(span))
            for sentence, start in zip(own, starts, strict=False)
            for span in sentence.spans
        ]
        documents.append(Document("\n".join(s.text for s in own), spans, f"d{first}"))
    return documents


def _with_errors(document: Document, labels: list[str], random: Random) -> Document:
    def changed(span: Span) -> Span:
        space = document.text.find(" ", span.start, span.end)
        end = space if space > 0 and random.random() < _ERROR_RATE else span.end
        label = random.choice(labels) if random.random() < _ERROR_RATE else span.label
        return Span(span.start, end, label)

    return replace(
        document, spans=[changed(span) for span in document.spans if random.random() > _ERROR_RATE]
    )


class Inputs:
    """Writes the files of one size to the current folder, each when it is first needed."""

    def __init__(self, data: Path, size: Size):
        sentences = _sentences(data)
        wanted = size.documents * size.length
        if wanted + _SEED_SENTENCES > len(sentences):
            raise ValueError(f"The corpora have {len(sentences):,} sentences, not {wanted:,}.")
        self.size, self.random = size, Random(0)
        self.words = sorted(
            {word for own in sentences for word in own.text.split() if word.isalpha()}
        )
        self.gold = Corpus.of(_documents(sentences[_SEED_SENTENCES:][:wanted], size))
        self.seed = Corpus.of(
            replace(own, id=None)
            for own in _documents(sentences[:_SEED_SENTENCES], replace(size, length=5))
        )
        self._writers: dict[str, Callable[[str], object]] = {
            "gold.jsonl": lambda name: vermeil.write(self.gold, name),
            "seed.jsonl": lambda name: vermeil.write(self.seed, name),
            "raw.jsonl": lambda name: vermeil.write(self.gold.unannotated(), name),
            "a.jsonl": self._write_layer,
            "b.jsonl": self._write_layer,
            "crowd.jsonl": self._write_crowd,
            "terms.csv": self._write_terms,
            "parts": self._write_parts,
            "model": lambda name: vermeil.train(self.seed, name),
            "answers.jsonl": self._write_answers,
            "disputes.jsonl": self._write_disputes,
            "results.json": self._write_results,
        }

    def write(self, *names: str) -> None:
        """Write those of `names` that are inputs and do not exist yet."""
        for name in names:
            if name in self._writers and not Path(name).exists():
                self._writers[name](name)

    def _write_layer(self, name: str) -> None:
        labels = self.gold.labels
        vermeil.write([_with_errors(own, labels, self.random) for own in self.gold], name)

    def _write_crowd(self, name: str) -> None:
        labels, everyone = self.gold.labels, range(self.size.annotators)
        lines = [
            replace(_with_errors(document, labels, self.random), annotator=f"w{worker}")
            for document in self.gold
            for worker in self.random.sample(everyone, self.size.readers or len(everyone))
        ]
        vermeil.write(lines, name)

    def _write_terms(self, name: str) -> None:
        """The names of the seed, and phrases of random words."""
        labels = self.gold.labels
        terms = {s.text: s.label for own in self.seed for s in own.spans if s.text.isalpha()}
        while len(terms) < self.size.terms:
            phrase = " ".join(self.random.choices(self.words, k=self.random.randint(2, 4)))
            terms[phrase] = self.random.choice(labels)
        Path(name).write_text(
            "".join(f"{t},{label}\n" for t, label in [("term", "label"), *terms.items()])
        )

    def _write_parts(self, name: str) -> None:
        Path(name).mkdir()
        for part in range(self.size.files):
            vermeil.write(self.gold[part :: self.size.files], f"{name}/{part}.jsonl")

    def _write_answers(self, name: str) -> None:
        """The findings of an audit, each of which is answered with its suggestion."""
        self.write("a.jsonl")
        answers = []
        for line in vermeil.audit("a.jsonl").selection():
            fix = line.extras["suggested"]
            spans = [Span(fix["start"], fix["end"], fix["label"])] if fix else []
            answers.append(replace(line, spans=spans))
        vermeil.write(answers, name)

    def _write_disputes(self, name: str) -> None:
        """A dispute for a fifth of the sentences, each of which is answered with no spans."""
        self.write("crowd.jsonl")
        most = self.size.documents * self.size.length // 5
        vermeil.merge("crowd.jsonl", "merged.jsonl", disputes=name, most_disputes=most)
        vermeil.write([replace(line, spans=()) for line in vermeil.read(name)], name)

    def _write_results(self, name: str) -> None:
        vermeil.tasks.export(self.gold.unannotated(), "batch", to="label-studio", gold=self.seed)
        crowd = Crowd(self.seed, 0)
        crowd.truth = defaultdict(tuple)  # so the workers mark capitalised words now and then
        crowd.work_on(Path("batch"), Path(name))
