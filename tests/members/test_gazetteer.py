import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.members.tiny import NO_GOLD, found
from vermeil import Corpus, Document, InputError, Region, Span
from vermeil.members import member_from, run_member
from vermeil.taggers.rules.rule_set import RuleSet


@pytest.fixture
def match(tmp_path):
    def run(content, *texts, options="", name="terms.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        member = member_from(f"gazetteer[{options}]:{path}")
        return found(run_member(member, Corpus.of(texts), NO_GOLD))

    return run


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        ("cat", "A cat, a catalogue, a bobcat, cat2 (cat)", ["cat", "cat"]),
        ("York\nNew York\nYork City Hall", "New York; New York City Hall", ["New York", "York City Hall"]),
        ("New York\nNew Yorker magazine", "New Yorker; New\n  York", ["New\n  York"]),
        ("IL-2", "IL - 2, IL‐2, IL-2R, IL2", ["IL - 2", "IL‐2"]),
        ("therapist\nthe cat", "the rapist and thecat", []),
        ("Crohn's disease", "😀 Crohn’s disease", ["Crohn’s disease"]),
        ("北京", "我在北京工作", ["北京"]),
        ("cafe", unicodedata.normalize("NFD", "café"), []),
        ("café", unicodedata.normalize("NFD", "café"), [unicodedata.normalize("NFD", "café")]),
        ("οδός", "ΟΔΌΣ İ οδός", ["ΟΔΌΣ", "οδός"]),
        ("C++\n.*", "C++ or C, .*", ["C++", ".*"]),
    ],
)  # fmt: skip
def test_matches_are_whole_words_and_the_longest_wins(match, terms, text, expected):
    assert [phrase for phrase, _ in match(terms, text)[0]] == expected


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("smart", "Aspirin ASPIRIN aspirin WAS Bath BATH"),
        ("exact", "aspirin WAS Bath"),
        ("ignore", "Aspirin ASPIRIN aspirin WAS was Was Bath bath BATH"),
    ],
)
def test_case(match, case, expected):
    text = "Aspirin ASPIRIN aspirin WAS was Was Bath bath BATH"
    (spans,) = match("aspirin\nWAS\nBath", text, options=f"case={case}")
    assert [phrase for phrase, _ in spans] == expected.split()


def test_a_match_stays_within_documents_and_given_sentences_and_tokens(match):
    divided = Document("New York", sentences=[(0, 3), (4, 8)])
    tokenised = Document("New York-based", tokens=[(0, 3), (4, 14)])
    assert match("New York", "New", "York", divided, tokenised) == [[], [], [], []]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.txt", "Ada\tPER\nZürich, Ost\tLOC\nAda\tLOC\n", ""),
        ("a.tsv", "\ufeffTerm\tLabel\r\n\r\n Ada \tPER \r\nZürich, Ost\tLOC".encode(), ""),
        ("a.txt", "Ada\tPER\r\nZürich, Ost\tLOC\r\n".encode("utf-16"), ""),
        ("a.csv", 'name,id,type\nAda,1,PER\n,,\n"Zürich, Ost",2,LOC\n', ""),
        ("a.csv", 'id,label,term\n1,PER,Ada\n2,LOC,"Zürich, Ost"\n', ""),
        ("a.csv", 'Export\n,\nterm,label\nAda,PER\n"Zürich, Ost",LOC\n', ""),
        ("a.csv", "Zürich, Ost;LOC\nAda;PER\n", ""),
        ("a.tsv", '"term"\t"label"\n"Ada"\t"PER"\n"Zürich, Ost"\t"LOC"\n', ""),
        ("a.txt", '"Ada"\t"PER"\t"two\nlines"\n"Zürich, Ost"\t"LOC"\n', ""),
        ("a.tsv", '"Weird Al" Y\tPER\nAda\tPER\n5" disk\tMISC\nZürich, Ost\tLOC\n', ""),
        ("a.txt", 'Ada,PER\n"Zürich, Ost",LOC\n', ""),
        ("a.txt", '"Ada", "PER"\n"Zürich, Ost", "LOC"\n', ""),
        ("a.txt", "Ada, PER\nZürich, Ost, LOC\n", ""),
        ("a.csv", "term,label\nAda,PER,\nZürich, Ost,LOC\n", ""),
        ("a.txt", "# Ada\nPER\tAda\nLOC\tZürich, Ost\n", ""),
        ("a.txt", 'PER,Ada\nLOC,"Zürich, Ost"\n', ""),
        ("a.txt", "Bob,PER\nAda,Per\nZürich, Ost,LOC\n", ""),
        ("a.lst", "Ada;PER\nZürich, Ost;LOC\n", ""),
        ("a.txt", "Ada | PER\nZürich, Ost | LOC\n", ""),
        ("a.txt", 'id,label,term\n1,PER,Ada\n2,LOC,"Zürich, Ost"\n', ""),
        ("a.txt", "Ada\tQ1\tPER\nZürich, Ost\tQ2\tLOC", "column=3"),
        ("a.txt", "Ada\tperson\nZürich, Ost\tLOC\nleft\tVERB", "map=person=PER,map=VERB="),
    ],
)
def test_lists_as_people_save_them(match, name, content, options):
    expected = [[("Ada", "PER"), ("Zürich, Ost", "LOC")]]
    assert (
        match(content, "Ada left Zürich, Ost. Name a term.", name=name, options=options) == expected
    )


_VITAMIN, _CITY = "1,25-dihydroxyvitamin D", "Washington, D.C."


@pytest.mark.parametrize(
    ("content", "options", "expected", "guess"),
    [
        (f"{_VITAMIN}\nN,N-dimethylglycine", "", [_VITAMIN, "N,N-dimethylglycine"], None),
        (f"Ada\nBob\n{_CITY}", "", ["Ada", "Bob", _CITY], None),
        (f'"Ada"\n"{_CITY}"', "", ["Ada", _CITY], None),
        (f"Ada,\nBob,\n{_VITAMIN}", "", ["Ada", "Bob", _VITAMIN], None),
        (f"Ada,X\n{_VITAMIN},X\n{_CITY},X", "", ["Ada", _VITAMIN, _CITY], None),
        (f"{_CITY}\nParis, Texas\nWaco, Texas", "", [_CITY], "one term"),
        (f"{_CITY}\nParis, Texas", "layout=lines", [_CITY], None),
        (
            f'Ada, Bob, {_VITAMIN},\nCy, "{_CITY}"',
            "",
            ["Ada", "Bob", _VITAMIN, _CITY],
            "several terms",
        ),
        ("Ada,Bob,CY", "", ["Ada", "Bob"], "several terms"),
        ("Ada; Bob", "layout=list", ["Ada", "Bob"], None),
        ("Ada, poet", "layout=columns", ["Ada"], None),
    ],
)
def test_commas_in_a_text_file(match, caplog, content, options, expected, guess):
    text = f"Ada and Bob took {_VITAMIN} and N,N-dimethylglycine in {_CITY}"
    assert [phrase for phrase, _ in match(content, text, options=options)[0]] == expected
    assert f"was read as {guess}" in caplog.text if guess else not caplog.text


def test_a_member_that_never_fires_is_reported(match, caplog):
    assert match("Bob", "Ada left.", "It rained.") == [[], []]
    assert "terms.txt marked nothing in 2 documents" in caplog.text


def test_a_list_with_no_labels_takes_the_option_or_its_own_name(match, tmp_path):
    assert match("Ada\tQ1", "Ada", options="column=0,label=PER", name="PER.txt") == [
        [("Ada", "PER")]
    ]
    (tmp_path / "PER.txt").write_text("Ada")
    (tmp_path / "LOC.lst").write_text("Leeds")
    (tmp_path / "README.txt").write_text("left")
    layer = run_member(member_from(f"gazetteer:{tmp_path}"), Corpus.of(["Ada left Leeds"]), NO_GOLD)
    assert found(layer) == [[("Ada", "PER"), ("Leeds", "LOC")]]
    assert layer.asked == [(Region(labels=["LOC", "PER"]),)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("\n \n", "", "no terms"),
        ("a\n" + "b" * 2000, "", "line 2: a term is longer"),
        ("".join(f"t{n}\tD{n}\n" for n in range(600)), "", "600 different values"),
        ("flu\tD007251\n", "label=DISEASE", "none of its labels .*D007251"),
    ],
)
def test_bad_lists(match, content, options, message):
    with pytest.raises(InputError, match=f"member gazetteer.* failed: .*{message}"):
        match(content, "flu", options=options)


_PHRASES = st.lists(st.sampled_from(["a", "b", "ab", "A", "-", " "]), max_size=12).map("".join)


@given(st.lists(_PHRASES.map(lambda text: text[:4]), min_size=1, max_size=8), _PHRASES)
def test_against_a_slow_search(terms, text):
    listed = {tuple(re.findall(r"\w+|\S", term)) for term in terms}
    atoms = list(re.finditer(r"\w+|\S", text))
    matches = [
        (atoms[i].start(), atoms[j].end())
        for i in range(len(atoms))
        for j in range(i, len(atoms))
        if tuple(atom[0] for atom in atoms[i : j + 1]) in listed
    ]
    kept = []
    for start, end in sorted(matches, key=lambda span: (span[0] - span[1], span[0])):
        if all(end <= a or b <= start for a, b in kept):
            kept.append((start, end))
    spans = RuleSet(terms, ["X"] * len(terms), [""] * len(terms), "exact").apply(
        Corpus.of([text]), Corpus.of([]).spans
    )
    assert list(zip(spans.start, spans.end, strict=True)) == sorted(kept)


def test_a_term_may_end_where_the_gold_cuts_off_a_particle(tmp_path):
    (tmp_path / "LOC.txt").write_text("부산\n서울대\n", encoding="utf-8")
    member = member_from(f"gazetteer:{tmp_path / 'LOC.txt'}")
    gold = Corpus.of([Document("나는 서울에서 갔다.", [Span(3, 5, "LOC")])])
    text = Corpus.of(["부산에서 부산물 서울대 부산"])
    found = [
        [(s.start, s.end) for s in run_member(member, text, own)[0].spans]
        for own in (gold, gold[:0])
    ]
    assert found == [[(0, 2), (9, 12), (13, 15)], [(9, 12), (13, 15)]]
