"""Rule-based English NP and VP chunking, with more detailed rules than `barrier` has.

The rules give a silver committee knowledge that a few gold documents cannot teach: which verbs take
an infinitive into their phrase, which participles act as prepositions, and how modifiers are
coordinated.
"""

import re

import numpy as np

from vermeil.arrays import Bools, Ints
from vermeil.corpus.tokens import Tokens
from vermeil.taggers.classic.barrier import BarrierChunker, letters_by_tag

_LETTER_BY_TAG = letters_by_tag(
    {
        "d": "DT PDT PRP$ WP$ POS",
        "n": "NN NNP FW UH",
        "N": "NNS NNPS",
        "m": "CD $ #",
        "a": "JJ JJR JJS",
        "p": "PRP WP WDT EX",
        "x": "MD",
        "v": "VB VBP VBZ",
        "e": "VBN VBD",
        "g": "VBG",
        "r": "RB RBR RBS",
        "t": "TO",
        "i": "IN",
        "c": "CC",
    }
)
_ADJECTIVAL = "related unrelated located aged elevated marked detailed limited prolonged"
_LETTER_BY_WORD = {
    word: ord(letter)
    for letter, words in {
        "x": "am is are was were be been being has have had having do does did 're 've 'm",
        "i": "including following according regarding concerning versus vs. via",
        "a": _ADJECTIVAL,
        "|": "vitro vivo situ et al.",
        "n": "alpha beta gamma delta kappa",
        "s": "+/- ± - – / × x",
        ",": ",",
        "(": "(",
        ")": ")",
    }.items()
    for word in words.split()
}
# These verbs keep an infinitive in their phrase, as in "appears to bind". Their letter is V or E.
_TAKES_INFINITIVE = re.compile(
    r"""(appear|seem|tend|fail|need|continu|begin|began|begun|start|attempt|tr[yi]|seek|sought|want|
    wish|aim|hope|plan|intend|decid|agree|refus|help|remain|prov|serv|ceas|cho+s|expect|believ|
    thought|shown|known|found|report|consider|suggest|propos|predict|estimat|demonstrat|assum|
    presum|postulat|hypothesi[sz]|observ|said|suppos|requir|design|forc|going|seen|determin)
    (e|es|s|ed|ing|en)?""",
    re.VERBOSE,
)

_NOUN = "[nNm]"
_MODIFIER = rf"""(?:
      r? a (?: , a )* ,? c (?= r? [ae] [ane]* [nN] )    # "high and low levels"
    | r? a , (?= a [an]* [nN] )
    | m [st] (?= m )
    | (?: \( n \) )? s [eEg] (?= [anN] )              # "(PHA)-induced"
    | (?<! [nN] ) n c (?= n n? N )                      # "p50 and p65 subunits"
    | n \( n \) (?= a? [nN] )                           # "tissue factor (TF) receptor"
    | (?<! [nNm] ) r (?= a )
    | (?<! N ) a | {_NOUN} )"""
_VERB = "[vVeEg]"
_PATTERN = re.compile(
    rf"""
    (?P<NP> p
        | (?: d+ [am]* (?: r* [eEg] )*                     # Participles are modifiers here.
            | (?<= [it|vVg] ) r? [eE] | a [eEg] )?
          {_MODIFIER}* {_NOUN}
        | d+ a* )
    | (?P<VP> (?: t r* (?= [xvV] ) )?
        (?: x (?: r* x )* (?: r* {_VERB} )? | {_VERB} )
        (?: (?<= [VEx] ) t r* (?: x (?: r* {_VERB} )? | [vV] ) )* )
    """,
    re.VERBOSE,
)


class GrammarChunker(BarrierChunker):
    """Works like the barrier chunker, with a longer pattern and letters for particular words."""

    name = "grammar"
    pattern = _PATTERN

    def letters(self, tokens: Tokens) -> Ints:
        words, ids = [word.lower() for word in tokens.words], tokens.vocabulary.ids
        fixed = np.array([_LETTER_BY_WORD.get(word, 0) for word in words], np.uint32)[ids]
        letters = np.where(fixed, fixed, _LETTER_BY_TAG[self.pos_.tag_ids(tokens)])
        letters = _resolve_nouns_and_verbs(letters, tokens, words)
        takes_infinitive = np.array([bool(_TAKES_INFINITIVE.fullmatch(word)) for word in words])[
            ids
        ]
        for verb in "ve":
            letters[takes_infinitive & (letters == ord(verb))] = ord(verb.upper())
        return letters


def _resolve_nouns_and_verbs(letters: Ints, tokens: Tokens, words: list[str]) -> Ints:
    """Decide if a word like "repeats" is a noun or a verb, from its clear cases in the batch."""
    ids = tokens.vocabulary.ids

    def among(values: Ints, kinds: str) -> Bools:
        return np.isin(values, [ord(kind) for kind in kinds])

    def is_word(pattern: str) -> Bools:
        return np.array([bool(re.fullmatch(pattern, word)) for word in words])[ids]

    before, after = np.where(tokens.opens, ord("|"), np.roll(letters, 1)), np.roll(letters, -1)
    is_ing, is_ed, is_plural = is_word(".{3,}ing"), is_word(r"[a-z]{3,}ed"), is_word(".+[^su]s")
    noun_like = among(before, "da") & ~np.roll(
        is_word("that|this|these|those|both|all|each|some|['’]s"), 1
    )
    noun_like |= np.roll(is_word("of"), -1) | (among(after, "x") & among(before, "n"))
    verb_like = (among(after, "d") & ~np.roll(is_word("that|['’]s?"), -1)) | among(before, "px")
    verb_like |= among(before, "r") & ~among(after, "nN")
    word_type = np.unique(words, return_inverse=True)[1][ids]
    nouns, verbs = (np.bincount(word_type, like)[word_type] for like in (noun_like, verb_like))
    letters = letters.copy()
    to_noun = (
        among(letters, "vg")
        & ~verb_like
        & ~among(before, "t")
        & (noun_like | (nouns > 2 * verbs + 1))
    )
    to_verb = among(letters, "nN") & ~noun_like & (verbs > nouns + 1) & ~among(before, "i|")
    to_verb &= np.array([word.isalpha() and word.islower() for word in tokens.words])[ids]
    letters[to_noun] = np.where(is_plural[to_noun], ord("N"), ord("n"))
    letters[to_verb] = np.where(is_ing[to_verb], ord("g"), ord("v"))
    letters[
        is_ed & among(letters, "a") & among(before, "x") & ~is_word(_ADJECTIVAL.replace(" ", "|"))
    ] = ord("e")
    return letters
