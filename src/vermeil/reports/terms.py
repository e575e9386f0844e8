"""Explains each technical term of a report below the block in which it first appears."""

import re

# Each term has the pattern that finds it, and a sentence that explains it.
_TERMS = {
    r"spans?": "A <dfn>span</dfn> is a stretch of text with a label, such as a name.",
    r"gold": "<dfn>Gold</dfn> is annotation that people made, and that is taken to be right.",
    r"silver": "<dfn>Silver</dfn> is annotation that programs made.",
    r"precision": "<dfn>Precision</dfn> is the share of what was found that is right.",
    r"recall": "<dfn>Recall</dfn> is the share of what should be found that was found.",
    r"F1": "<dfn>F1</dfn> runs from 0 to 100, and is high only if little is missed and little "
    "of what is found is wrong.",
    r"95% intervals?": "A <dfn>95% interval</dfn> is the range in which the true figure probably "
    "lies.",
    r"p =|p-values?": "A <dfn>p-value</dfn> below 0.05 means that a difference is unlikely to be "
    "chance.",
    r"held-out": "<dfn>Held-out</dfn> text was kept out of training, so it is a fair test.",
    r"tokens?": "A <dfn>token</dfn> is a word or a punctuation mark.",
    r"members?": "A <dfn>member</dfn> is one of the taggers that labelled the text.",
    r"student": "The <dfn>student</dfn> is the fast model that is trained on the silver.",
    r"layers?": "A <dfn>layer</dfn> is the spans of one person or program.",
    r"kappa|alpha": "<dfn>Kappa</dfn> and <dfn>alpha</dfn> measure agreement beyond chance, where "
    "0 is chance and the top of the scale is perfect.",
    r"spammers?": "A <dfn>spammer</dfn> is an annotator whose answers say almost nothing.",
    r"spurious": "A <dfn>spurious</dfn> span is one where the gold has none.",
    r"threshold": "A <dfn>threshold</dfn> is the lowest score that is accepted.",
    r"cross-validation": "<dfn>Cross-validation</dfn> tests on each part of the gold in turn, "
    "after training on the rest.",
}
# The templates put these comments around the report's own prose and figures. Users' text is
# escaped, so it cannot contain them.
_EXPLAINED = re.compile(r"<!--terms-->(.*?)<!--/terms-->", re.DOTALL)
_NOT_PROSE = re.compile(r"<(svg|tbody|pre)\b.*?</\1>|<[^>]*>", re.DOTALL)


def explain_terms(html: str) -> str:
    """Return a page with the explanation of each term below the first block that uses it."""
    unexplained = dict(_TERMS)

    def explain(block: re.Match[str]) -> str:
        prose = _NOT_PROSE.sub(" ", block[1])
        used = [term for term in unexplained if re.search(rf"\b(?:{term})(?!\w)", prose, re.I)]
        sentences = " ".join(map(unexplained.pop, used))
        return block[1] + (f'<p class="terms">{sentences}</p>' if used else "")

    return _EXPLAINED.sub(explain, html)
