"""Annotated files as practitioners publish them: each is read rightly, or refused with a remedy."""

import json

import pytest

import vermeil
from tests.formats.samples import marked, read_saved, saved
from vermeil import InputError

TEXT = "Mira Holm left Kiel"
WORDS = TEXT.split()
TAGS = ["B-PER", "I-PER", "O", "B-LOC"]
FOUND = [[("Mira Holm", "PER"), ("Kiel", "LOC")]]
PLACES = [(0, 9, "PER"), (15, 19, "LOC")]


def rows(pattern, tags=TAGS):
    pairs = enumerate(zip(WORDS, tags, strict=True))
    return "".join(pattern.format(n=n + 1, i=n, w=w, t=t) + "\n" for n, (w, t) in pairs)


def spans(start, end, label, quote=None, inclusive=0):
    return [
        {start: a, end: b - inclusive, label: name} | ({quote: TEXT[a:b]} if quote else {})
        for a, b, name in PLACES
    ]


def cell(value):
    return '"' + str(value).replace('"', '""') + '"'


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


BRACKETS = ["(PER*", "*)", "*", "(LOC)"]
CONLLU = "{n}\t{w}" + "\t_" * 7
STUDIO = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [name]} for a, b, name in PLACES]
PAIR = [TEXT, {"entities": PLACES}]
SAME = {
    "tag-first.bio": rows("{t}\t{w}"),
    "tag-first.txt": rows("{t} {w}"),
    "position-last.txt": rows("{w} {t}", ["PER-B", "PER-I", "O", "LOC-B"]),
    "dash-outside.txt": rows("{n}\t{w}\t{t}", ["PER_B", "PER_I", "-", "LOC_B"]),
    "blank-outside.tsv": rows("{w}\t{t}", ["B-PER", "I-PER", "_", "B-LOC"]),
    "word-outside.conll": rows("{w} {t}", ["PER", "PER", "OTHER", "LOC"]),
    "word-outside.txt": rows("{w} {t}", ["B-PER", "I-PER", "Other", "B-LOC"]),
    "zero-outside.txt": rows("{w} {t}", ["B-PER", "I-PER", "0", "B-LOC"]),
    "brackets.txt": rows("{w} {t}", BRACKETS),
    "ontonotes.gold_conll": "#begin document (a/b); part 000\n"
    + rows("a/b  0  {i}  {w}  NN  (TOP*)  -  -  -  spk  {t}  (ARG0*)  -", BRACKETS)
    + "\n#end document\n",
    "unnamed-tags.tsv": "TOKEN\tCOARSE\tFINE\n" + rows("{w}\t{t}\tO"),
    "misc.conllu": rows(CONLLU + "\tLang=de|Tag={t}"),
    "bare-misc.conllu": rows(CONLLU + "\tNER={t}", ["PER", "PER", "O", "LOC"]),
    "whole-misc.conllu": rows(CONLLU + "\t{t}"),
    "pipes.txt": rows("{w}|{t}").replace("\n", " "),
    "pipes.iob": rows("{w}|NN|{t}").replace("\n", " "),
    "slashes.txt": rows("{w}/{t}").replace("\n", " "),
    "slash-lines.txt": rows("{w}/{t}"),
    "underscores.txt": rows("{w}_{t}").replace("\n", " "),
    "muc.txt": '<ENAMEX TYPE="PER">Mira Holm</ENAMEX> left <ENAMEX TYPE="LOC">Kiel</ENAMEX>',
    "muc.sgml": "<DOC>\n<DOCNO> 7 </DOCNO>\n<TEXT>\n<p><ENAMEX TYPE=PER>Mira Holm</ENAMEX> left "
    "<ENAMEX TYPE=LOC>Kiel</ENAMEX></p>\n</TEXT>\n</DOC>\n",
    "muc.xml": '<BODY><ENAMEX TYPE="PER">Mira Holm</ENAMEX> <VERB>left</VERB> '
    '<ENAMEX TYPE="LOC">Kiel</ENAMEX></BODY>',
    "ieer.txt": '<b_enamex type="PER">Mira Holm<e_enamex> left <b_enamex type="LOC">Kiel<e_enamex>',
    "ids.tsv": rows("d1\t{n}0\t{w}\t{t}"),
    "sentences.json": [list(zip(WORDS, TAGS, strict=True))],
    "elements.txt": "<PER>Mira Holm</PER> left <LOC>Kiel</LOC>\n",
    "categories.txt": '<category="PER">Mira Holm</category> left <category="LOC">Kiel</category>',
    "opennlp.train": "<START:PER> Mira Holm <END> left <START:LOC> Kiel <END>\n",
    "rasa.txt": "[Mira Holm](PER) left [Kiel](LOC)\n",
    "square.txt": "[PER Mira Holm] left [LOC Kiel]\n",
    "studio.csv": f"text,label\n{TEXT},{cell(json.dumps(STUDIO))}\n",
    "triples.csv": f"id,text,entities\n1,{TEXT},{cell(PLACES)}\n",
    "spaced.csv": f"text,label\n{TEXT},{' '.join(TAGS)}\n",
    "spaced.txt": f"text\tlabels\n{TEXT}\t{' '.join(TAGS)}\n",
    "commas.csv": f"sentence,word_labels\n{TEXT},{cell(','.join(TAGS))}\n",
    "lists.csv": f"tokens,ner_tags\n{cell(WORDS)},{cell(TAGS)}\n",
    "padded.csv": f"tokens,ner_tags\n{cell(f' {WORDS} ')},{cell(TAGS)}\n  \n",
    "numpy.csv": f"tokens,ner_tags\n{cell(WORDS)},{cell(TAGS)}\n".replace("',", "'"),
    "type.jsonl": lines({"text": TEXT, "entities": spans("start", "end", "type")}),
    "spans-type.jsonl": lines({"text": TEXT, "spans": spans("begin", "end", "type")}),
    "pipeline.json": [{"text": TEXT, "entities": spans("start", "end", "entity_group", "word")}],
    "inclusive.json": [
        {"text": TEXT, "entities": spans("start_idx", "end_idx", "type", "entity", inclusive=1)}
    ],
    "labels.jsonl": lines({"text": TEXT, "tokens": WORDS, "labels": TAGS}),
    "no-tokens.jsonl": lines({"sentence": TEXT, "tags": TAGS}),
    "other.jsonl": lines({"tokens": WORDS, "ner_tags": ["PER", "PER", "OTHER", "LOC"]}),
    "objects.jsonl": lines(
        {"tokens": [{"text": w, "ner": t} for w, t in zip(WORDS, TAGS, strict=True)]}
    ),
    "cluener.json": lines(
        {"text": TEXT, "label": {"PER": {"Mira Holm": [[0, 8]]}, "LOC": {"Kiel": [[15, 18]]}}}
    ),
    "dataturks.json": lines(
        {
            "content": TEXT,
            "annotation": [
                {"label": [name], "points": [{"start": a, "end": b - 1, "text": TEXT[a:b]}]}
                for a, b, name in PLACES
            ],
            "extras": None,
        }
    ),
    "pairs.json": [PAIR],
    "pair.json": PAIR,
    "pairs.jsonl": lines(PAIR),
    "annotator.json": {"classes": ["PER", "LOC"], "annotations": [PAIR, None]},
    "rasa.json": {
        "rasa_nlu_data": {
            "common_examples": [
                {"text": TEXT, "entities": spans("start", "end", "entity", "value")}
            ]
        }
    },
    "gliner.json": [{"tokenized_text": WORDS, "ner": [[0, 1, "PER"], [3, 3, "LOC"]]}],
    "spert.json": [
        {
            "tokens": WORDS,
            "entities": [
                {"type": "PER", "start": 0, "end": 2},
                {"type": "LOC", "start": 3, "end": 4},
            ],
        }
    ],
    "columns.jsonl": lines(
        {"text": TEXT, "entities": {"start": [0, 15], "end": [9, 19], "label": ["PER", "LOC"]}}
    ),
    "taxonomy.json": [
        {
            "data": {"text": TEXT},
            "annotations": [
                {
                    "result": [
                        {
                            "type": "taxonomy",
                            "value": {"start": a, "end": b, "taxonomy": [["N", n]]},
                        }
                        for a, b, n in PLACES
                    ]
                }
            ],
        }
    ],
}


@pytest.mark.parametrize("name", SAME)
def test_each_dialect_gives_the_same_text_and_spans(name, tmp_path):
    corpus = read_saved(tmp_path, name, SAME[name])
    assert (corpus.texts, marked(corpus)) == ([TEXT], FOUND)


NUMBERS = ["1", "2", "0", "3"]
NAMED = {"tag_names": "O,B-PER,I-PER,B-LOC"}
REFUSED = [
    ("a.conll", rows("{w} {t}", NUMBERS) + "\nit 0\nis 0\n", NAMED),
    ("a.txt", rows("{w}\t{t}", NUMBERS) + "\nit\t0\nis\t0\n", NAMED),
    ("a.csv", "word,tag\n" + rows("{w},{t}", NUMBERS) + ",\nit,0\nis,0\n", NAMED),
    ("a.jsonl", lines({"tokens": WORDS, "ner_tags": [1, 2, 0, 3]}), NAMED),
    ("a.csv", f"tokens,tags\n{cell(WORDS)},[1 2 0 3]\n", NAMED),
    (
        "a.conll",
        rows("{w} {t}", ["PER", "PER", "X", "LOC"]) + "\nit X\n" * 20,
        {"outside_tag": "X"},
    ),
    ("a.conll", rows("{w} {t} O"), {"column": 2}),
    (
        "a.jsonl",
        lines({"text": TEXT, "guesses": spans("start", "end", "label")}),
        {"column": "guesses"},
    ),
    (
        "a.jsonl",
        lines({"text": TEXT, "entities": spans("a", "z", "what")}),
        {"span_keys": "a,z,what"},
    ),
    (
        "a.jsonl",
        lines({"tokens": [*WORDS, "."], "ner": [[0, 2, "PER"], [3, 4, "LOC"]]}),
        {"offset_unit": "tokens"},
    ),
]


@pytest.mark.parametrize(("name", "content", "option"), REFUSED)
def test_a_refusal_names_the_option_that_reads_the_file(name, content, option, tmp_path):
    path = saved(tmp_path, name, content)
    with pytest.raises(InputError, match=f"`{next(iter(option))}="):
        vermeil.read(path)
    assert marked(vermeil.read(path, **option))[:1] == FOUND


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", lines({"text": TEXT, "entities": [{"text": "Kiel", "type": "LOC"}]})),
        ("a.jsonl", lines({"text": TEXT, "entities": {"LOC": ["Kiel"]}})),
        ("a.jsonl", lines({"text": TEXT, "labels": ["B-PER", "I-PER", "O"]})),
        ("a.jsonl", lines(*[{"text": TEXT}] * 600, {"text": TEXT, "ner": PLACES})),
        ("a.conllu", rows(CONLLU + "\tEntity={t}", ["(1-person", "1)", "(2-act)", "(3-place)"])),
        ("a.jsonl", lines({"text": TEXT, "meta": {"gold": PLACES}})),
        ("a.json", lines({"data": {"text": TEXT, "entities": PLACES}})),
        ("a.jsonl", lines({"text": TEXT, "start": 0, "end": 9, "label": "PER"})),
        ("a.jsonl", lines({"text": f"{TEXT}.", "labels": ["PER", "PER", "O", "LOC", "O"]})),
        ("a.csv", "id,text\n1,Mira/B-PER left/O\n"),
        ("a.conll", "Mira 1\nleft 0\n"),
        ("a.txt", f"{TEXT}\n{' '.join(TAGS)}\nIt rained here\nO O O\n"),
    ],
)
def test_annotation_that_cannot_be_read_is_ignored_only_on_request(name, content, tmp_path):
    path = saved(tmp_path, name, content)
    with pytest.raises(InputError, match="ignore_unknown=True"):
        vermeil.read(path)
    assert not vermeil.read(path, ignore_unknown=True).annotated.any()


@pytest.mark.parametrize(
    "text",
    [
        "Use TCP/IP and/or I/O ports.\nSee a/b | c/d.",
        "Home | News | Sport\nAbout | Contact us",
        "If a < b and c > d, <unk> is <b>bold</b>.\nMail <ada@example.org> now.",
        "B-cell lymphoma and B-ALL were seen.\nType O blood was given to B-CLL patients.",
        "See [the docs](https://example.org) and [PMID 123].",
        'Why is <button type="submit">Go</button> slow?',
        "Chapter 1\nChapter 2\nChapter 3",
        "<user> said hi to <user>\n<url>",
    ],
)
def test_ordinary_text_is_still_text(text, tmp_path):
    corpus = read_saved(tmp_path, "a.txt", text)
    assert corpus.texts == text.split("\n") and not corpus.annotated.any()


@pytest.mark.parametrize(
    "fields",
    [
        {"label": "positive"},
        {"label": 0},
        {"label": "B-movie"},
        {"labels": ["sport", "other"]},
        {"tags": ["E-commerce", "I-95 closure", "news"]},
        {"labels": [0, 1, 0]},
        {"annotations": [{"annotator": "a", "label": "sport"}]},
        {"entities": {"hashtags": [{"text": "Kiel", "indices": [15, 19]}], "urls": []}},
        {"segments": [{"start": 0.5, "end": 2.25, "text": "Mira"}]},
        {"found": spans("start", "end", "label"), "range": [0, 19]},
    ],
)
def test_other_fields_still_pass_through(fields, tmp_path):
    (document,) = read_saved(tmp_path, "a.jsonl", lines({"text": TEXT} | fields))
    assert (document.spans, document.extras) == (None, fields)
    name, value = next(iter(fields.items()))
    (row,) = read_saved(tmp_path, "a.csv", f"text,{name}\n{TEXT},{cell(value)}\n")
    assert (row.spans, row.extras) == (None, {name: str(value)})


def test_one_word_texts_with_a_class_are_a_table(tmp_path):
    corpus = read_saved(tmp_path, "a.csv", "text,label\ngood,1\nbad,0\nawful,0\n")
    assert corpus.texts == ["good", "bad", "awful"] and not corpus.annotated.any()


@pytest.mark.parametrize(
    "content",
    [
        "#\thttp://example.org\t[2009-10-17]\n1\tUni\tB-ORG\tO\n2\tKiel\tI-ORG\tB-LOC\n",
        "Uni B-ORG O\nKiel I-ORG B-LOC\n",
        "Uni B-ORG\nKiel I-ORG|B-LOC\n",
        "Uni (ORG*\nKiel (LOC*))\n",
        "<ORG>Uni <LOC>Kiel</LOC></ORG>\n",
    ],
)
def test_nested_entities(content, tmp_path):
    assert marked(read_saved(tmp_path, "a.txt", content)) == [
        [("Uni Kiel", "ORG"), ("Kiel", "LOC")]
    ]


def test_a_column_of_predictions_is_no_second_level(tmp_path):
    content = "1 Mira B-PER B-PER\n2 left O O\n3 Kiel B-LOC O\n"
    assert marked(read_saved(tmp_path, "a.conll", content)) == [[("Mira", "PER")]]


def test_hipe_has_a_header_documents_and_sentences(tmp_path):
    content = (
        "TOKEN\tNE-COARSE-LIT\tNE-COARSE-METO\tNE-FINE-LIT\tNE-NESTED\tNEL-LIT\tMISC\n"
        "# hipe2022:document_id = a\n"
        "Kiel\tB-loc\tB-org\tB-loc.town\t_\tQ1707\t_\n"
        "won\tO\tO\tO\t_\t_\tEndOfLine|EndOfSentence\n"
        "Yes\tO\tO\tO\t_\t_\t_\n"
        "# hipe2022:document_id = b\n"
        "No\tO\tO\tO\t_\t_\t_\n"
    )
    corpus = read_saved(tmp_path, "a.tsv", content)
    assert (corpus.texts, marked(corpus)) == (["Kiel won\nYes", "No"], [[("Kiel", "loc")], []])
    assert vermeil.read(tmp_path / "a.tsv", column="NE-FINE-LIT").labels == ["loc.town"]


def test_other_is_a_label_beside_o(tmp_path):
    assert marked(read_saved(tmp_path, "a.conll", "Zed OTHER\nleft O\n")) == [[("Zed", "OTHER")]]


def test_a_token_may_hold_a_space(tmp_path):
    corpus = read_saved(tmp_path, "a.tsv", "New York\tB-LOC\nsleeps\tO\n")
    assert marked(corpus) == [[("New York", "LOC")]]


def test_words_with_pos_tags_lose_their_markup(tmp_path):
    (document,) = read_saved(tmp_path, "a.txt", "The/DT cat/NN and/or/CC dog/NN " * 3)
    assert document.text.startswith("The cat and/or dog") and document.pos[:2] == ("DT", "NN")
    assert document.spans is None


def test_dygie_counts_tokens_through_the_document(tmp_path):
    record = {
        "doc_key": "d1",
        "sentences": [["Mira", "left"], ["Kiel", "Bay", "froze"]],
        "ner": [[[0, 0, "PER"]], [[2, 3, "LOC"]]],
        "relations": [[], [[0, 0, 2, 3, "in"]]],
    }
    corpus = read_saved(tmp_path, "a.json", lines(record))
    assert (corpus.ids, marked(corpus)) == (["d1"], [[("Mira", "PER"), ("Kiel Bay", "LOC")]])
    assert len(corpus[0].sentences) == 2


def test_a_tag_for_each_character(tmp_path):
    record = {"text": "我在 北京", "labels": ["O", "O", "O", "B-LOC", "I-LOC"]}
    assert marked(read_saved(tmp_path, "a.jsonl", lines(record))) == [[("北京", "LOC")]]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt"])
def test_objects_may_follow_one_another_over_several_lines(name, tmp_path):
    record = {"text": TEXT, "spans": spans("start", "end", "label")}
    assert (
        marked(read_saved(tmp_path, name, (json.dumps(record, indent=2) + "\n") * 2)) == FOUND * 2
    )


def test_label_studios_csv_has_annotators_and_empty_answers(tmp_path):
    content = (
        "annotation_id,annotator,id,label,text\n"
        f"1,7,1,{cell(json.dumps(STUDIO))},{TEXT}\n2,8,1,,{TEXT}\n,,2,,Unread\n"
    )
    corpus = read_saved(tmp_path, "a.csv", content)
    assert (corpus.annotators, marked(corpus)) == (["7", "8", None], [*FOUND, [], None])


def test_the_options_are_flags_too(cli, tmp_path):
    saved(tmp_path, "a.conll", "Mira 1\nleft 0\n")
    saved(tmp_path, "names.txt", "O\nB-PER\n")
    assert "--tag-names O,B-PER,I-PER" in cli("stats", "a.conll", status=1).err
    cli("convert", "a.conll", "--tag-names", "names.txt", "-o", "a.jsonl")
    assert marked(vermeil.read(tmp_path / "a.jsonl")) == [[("Mira", "PER")]]
