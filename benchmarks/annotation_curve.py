"""Draws the README's chart: test F1 on CoNLL-2003 against the number of annotated tokens.

The encoder's points come from the runs that `benchmarks.silver_encoder --only conll2003 selected
--seeds 0 --keep FOLDER` left, and every other system learns from the same gold.
"""

import logging
from collections import defaultdict
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

import vermeil
from benchmarks import corpora
from benchmarks.common import parser
from benchmarks.silver_encoder import GOLD_SENTENCES, with_selected
from vermeil.scoring import score

Curves = dict[str, list[tuple[int, float]]]

_LARGER_GOLD_TOKENS = 30_000
_STYLES = {
    "silver --encoder auto": ("#b3261e", "o-"),
    "silver --vectors auto": ("#d9822b", "o-"),
    "silver": ("#1f6fb2", "o-"),
    "Fine-tuned RoBERTa": ("#222222", "s:"),
    "Plain CRF": ("#777777", "s--"),
    "Plain CRF, random sentences": ("#b0b0b0", "^--"),
}


def measure_curves(data: Path, kept: Path) -> Curves:
    splits, curves = corpora.load("conll2003", data), defaultdict(list)

    def add(name: str, gold: vermeil.Corpus, model: object) -> None:
        f1 = 100 * score(splits.test, vermeil.tag(model, splits.test)).f1
        curves[name].append((len(gold.tokens), f1))
        print(f"{name}, {len(gold.tokens):,} tokens: {f1:.1f}", flush=True)

    def add_quick_systems(gold: vermeil.Corpus, raw: vermeil.Corpus) -> None:
        add("Plain CRF", gold, vermeil.train(gold))
        add("silver", gold, vermeil.silver(raw, gold=gold).model)
        add("silver --vectors auto", gold, vermeil.silver(raw, gold=gold, vectors="auto").model)

    for run in (kept / "conll2003-0", kept / "selected-0"):
        gold = vermeil.read(run / "gold.jsonl")
        add_quick_systems(gold, vermeil.read(run / "raw.jsonl"))
        add("silver --encoder auto", gold, run / "out/model")
        add("Fine-tuned RoBERTa", gold, run / "out/teacher")
    start = corpora.draw_sentences(splits.train, GOLD_SENTENCES, 0)
    gold, rest = with_selected(*start, _LARGER_GOLD_TOKENS, 0)
    add_quick_systems(gold, rest.unannotated())
    for sentences in (GOLD_SENTENCES, 700, 2000, 6000, len(splits.train.sentences)):
        gold = corpora.draw_sentences(splits.train, sentences, 0)[0]
        add("Plain CRF, random sentences", gold, vermeil.train(gold))
    return curves


def draw(curves: Curves, path: Path) -> None:
    figure = Figure((7.2, 3.9), layout="constrained")
    axes = figure.add_subplot()
    for name, (colour, style) in _STYLES.items():
        axes.plot(*zip(*curves[name], strict=True), style, color=colour, label=name, markersize=5)
    all_gold = curves["Plain CRF, random sentences"][-1][1]
    axes.axhline(all_gold, color="#777777", linewidth=0.8, zorder=0)
    place = {"transform": axes.get_yaxis_transform(), "ha": "right"}
    axes.text(0.99, all_gold + 0.5, "Plain CRF on all the gold", color="#555555", **place)
    axes.set(xscale="log", xlabel="Annotated tokens", ylabel="Test F1 on CoNLL-2003")
    axes.set_xticks([3000, 10_000, 30_000, 100_000, 200_000])
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "vermeil"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, required=True, help="the encoder's runs")
    arguments.add_argument("-o", "--output", type=Path, default="docs/images/annotation-curve.svg")
    options = arguments.parse_args()
    logging.getLogger("vermeil").setLevel(logging.ERROR)
    draw(measure_curves(options.data, options.keep), options.output)


if __name__ == "__main__":
    main()
