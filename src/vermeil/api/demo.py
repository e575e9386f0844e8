"""`demo`: the main job on the packaged sample."""

from pathlib import Path

from vermeil.api.silver import silver
from vermeil.feedback import log
from vermeil.files.output import PathName
from vermeil.members import Member
from vermeil.members.gazetteer import Gazetteer
from vermeil.settings.silver import DEFAULT_COMMITTEE
from vermeil.workflows.silver import Silver

SAMPLE = Path(__file__).parents[1] / "sample"


def demo(output: PathName | None = None, *, seed: int = 0, jobs: int | None = None) -> Silver:
    """Run `silver` on a small sample of model-written, model-labelled text, and score it.

    The committee is the default one and a short list of well-known names.

    Args:
        output: The folder to write. With None, nothing is written.
        seed: The random seed.
        jobs: How many cores to use. The default is all of them.

    Returns:
        The result of `silver`, with scores on the sample's test set.

    Example:
        >>> spans = vermeil.demo().model("Ada left Leeds.")
    """
    log.info(f"The sample in {SAMPLE} is model-written and model-labelled.")
    log.info("The first run compiles Vermeil's kernels, which takes about half a minute.")
    raw, gold, test = (SAMPLE / f"{name}.jsonl" for name in ("raw", "gold", "test"))
    terms = Gazetteer(str(SAMPLE / "terms.tsv"))
    terms.name = "gazetteer:terms.tsv"
    members: list[Member | str] = [DEFAULT_COMMITTEE, terms]
    return silver(raw, output, gold=gold, test=test, members=members, seed=seed, jobs=jobs)
