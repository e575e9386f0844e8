"""The rate of tagging PubMed files into shards, and from it an estimate for all of PubMed."""

import tempfile
from pathlib import Path

import vermeil
from benchmarks.common import VERMEIL, measure, parser
from benchmarks.formats import pubmed_file
from vermeil.results import Table

FILES = 8
ALL_OF_PUBMED = 1_300 * 30_000  # files, and records in each


def speed(data: Path, copies: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, inputs = folder / "model", folder / "pubmed"
        gold = data / "ncbi-disease/NCBItrainset_corpus.txt.gz"
        vermeil.train(gold, model, skip_bad_spans=True)("Compile the kernels first.")
        inputs.mkdir()
        records = 0
        for number in range(FILES):
            records += pubmed_file(data, inputs / f"{number}.xml.gz", copies, records + 1)
        runs = [("one core", 1, "one"), ("two cores", 2, "two"), ("a rerun, one core", 1, "one")]
        rates, rows = [], []
        for title, cores, output in runs:
            arguments = [model, inputs, "-o", f"{folder / output}/", "--to", "jsonl.gz"]
            cost = measure(*VERMEIL, "tag", *arguments, cores=cores)
            rates.append(records / cost.seconds)
            figures = (rates[-1], records / cost.cpu_seconds, cost.megabytes)
            rows.append((title, *map(round, figures)))
    print(Table([f"{records:,} records", "per second", "per CPU second", "MB"], rows), "\n")
    estimates = [(n, f"{ALL_OF_PUBMED / rates[0] / n / 60:.0f}") for n in (1, 16, 64)]
    print(Table(["cores", "estimated minutes for all of PubMed"], estimates))


if __name__ == "__main__":
    options = parser(__doc__, ["speed"])
    options.add_argument("--copies", type=int, default=20, help="of 604 records, in each file")
    arguments = options.parse_args()
    speed(arguments.data, arguments.copies)
