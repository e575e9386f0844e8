"""What annotation tools and publishers export, and what those tools accept from Vermeil."""

import io
import json
import zipfile

import pytest

import vermeil
from tests.formats.samples import GOLD, marked, need, read_saved, saved
from vermeil import Document, InputError, Span

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api"
TEXT = "😀 Uni Kiel won."


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tsv(label):
    cells = f"*[1]\t{label}[1]" if label else "_\t_"
    return (
        f"#FORMAT=WebAnno TSV 3.3\n#T_SP={DKPRO}.ner.type.NamedEntity|identifier|value\n\n\n"
        f"#Text={TEXT}\n1-1\t0-2\t😀\t_\t_\t\n1-2\t3-6\tUni\t{cells}\t\n1-3\t7-11\tKiel\t{cells}\t\n"
        "1-4\t12-15\twon\t_\t_\t\n1-5\t15-16\t.\t_\t_\t\n"
    )


def cas_json(label):
    structures = [
        {"%ID": 1, "%TYPE": "uima.cas.Sofa", "sofaID": "_InitialView", "sofaString": TEXT}
    ]
    if label:
        span = {"%ID": 2, "%TYPE": "custom.Span", "@sofa": 1, "begin": 3, "end": 11, "label": label}
        link = {**span, "%ID": 3, "%TYPE": "custom.Relation", "@Governor": 2, "@Dependent": 2}
        structures += [span, link]
    return json.dumps({"%TYPES": {}, "%FEATURE_STRUCTURES": structures}, indent=1)


def xmi_zip(label):
    entity = f'<n:NamedEntity xmi:id="2" sofa="1" begin="3" end="11" value="{label}"/>' * bool(
        label
    )
    xmi = (
        '<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore" '
        f'xmlns:n="http:///{DKPRO.replace(".", "/")}/ner/type.ecore">{entity}'
        f'<cas:Sofa xmi:id="1" sofaID="_InitialView" sofaString="{TEXT}"/></xmi:XMI>'
    )
    return zipped({"user.xmi": xmi, "TypeSystem.xml": "<typeSystemDescription/>"})


@pytest.mark.parametrize(("suffix", "render"), [("tsv", tsv), ("json", cas_json), ("zip", xmi_zip)])
def test_an_inception_project_gives_a_layer_for_each_annotator(suffix, render, tmp_path):
    users = {"INITIAL_CAS": "PRE", "ann": "ORG", "bo.b": "LOC", "cy": "", "di": "", "ed": "ORG"}
    states = {"ann": "FINISHED", "cy": "FINISHED", "di": "IN_PROGRESS", "ed": "IGNORE"}
    project = [{"name": "a.txt", "user": user, "state": own} for user, own in states.items()]
    files = {f"annotation/a.txt/{user}.{suffix}": render(label) for user, label in users.items()}
    files |= {
        f"annotation/b.txt/INITIAL_CAS.{suffix}": render("PRE"),
        f"curation/a.txt/CURATION_USER.{suffix}": render("GOLD"),
        "annotation_ser/a.txt/ann.ser": b"\xac\xed\0\5",
        "source/a.txt": TEXT,
        "log/event.log": "{}",
        "exportedproject.json": json.dumps({"annotation_documents": project}),
    }
    corpus = read_saved(tmp_path, "project.zip", zipped(files))
    assert list(zip(corpus.ids, corpus.annotators, marked(corpus), strict=True)) == [
        ("a.txt", "ann", [("Uni Kiel", "ORG")]),
        ("a.txt", "bo.b", [("Uni Kiel", "LOC")]),
        ("a.txt", "cy", []),
        ("a.txt", "di", None),
        ("b.txt", None, None),
    ]
    assert set(corpus.texts) == {TEXT}
    curated = vermeil.read(tmp_path / "project.zip", column="curation")
    assert marked(curated) == [[("Uni Kiel", "GOLD")], None]


def test_a_project_without_a_readable_format_is_refused(tmp_path):
    files = {
        "exportedproject.json": "{}",
        "source/a.txt": TEXT,
        "annotation_ser/a.txt/ann.ser": "x",
    }
    with pytest.raises(InputError, match="Export it again"):
        read_saved(tmp_path, "project.zip", zipped(files))


def test_loose_files_of_one_text_are_compared(cli, tmp_path):
    saved(tmp_path, "ann.tsv", tsv("ORG"))
    saved(tmp_path, "bob.json", cas_json("ORG"))
    cli("merge", "ann.tsv", "bob.json", "--method", "union", "-o", "out.jsonl")
    assert marked(vermeil.read(tmp_path / "out.jsonl")) == [[("Uni Kiel", "ORG")]]


def test_webanno_stacks_escapes_and_parts_of_tokens(tmp_path):
    content = (
        f"#FORMAT=WebAnno TSV 3.2\n#T_SP={DKPRO}.lexmorph.type.pos.POS|PosValue\n"
        "#T_SP=webanno.custom.Thing|Kind\n#T_RL=webanno.custom.Link|label|BT_webanno.custom.Thing\n\n\n"
        "#Text=Uni\n#Text=Kiel\n1-1\t0-3\tUni\tN\tMY\\_ORG[1]\t_\t_\n"
        "1-2\t4-8\tKiel\tN\tMY\\_ORG[1]|LOC[2]\tin\t1-1[1_2]\n\n"
        "#Text=a\\_b anti-Holm\n2-1\t10-13\ta\\_b\tX\t*\t_\t_\n"
        "2-2\t14-23\tanti-Holm\tA\t_\t_\t_\n2-2.1\t19-23\tHolm\t_\tPER\t_\t_\n"
    )
    corpus = read_saved(tmp_path, "a.tsv", content)
    assert (corpus.texts, corpus[0].pos) == (["Uni\nKiel\n\na_b anti-Holm"], ("N", "N", "X", "A"))
    assert marked(corpus) == [
        [("Uni\nKiel", "MY_ORG"), ("Kiel", "LOC"), ("a_b", "Thing"), ("Holm", "PER")]
    ]


@pytest.mark.parametrize("start", [8, 10])
def test_doccano_counts_crlf_once_and_scripts_twice(start, tmp_path):
    record = {"text": "One\r\nTwo\r\nMira left", "label": [[start, start + 4, "PER"]]}
    corpus = read_saved(tmp_path, "a.jsonl", record)
    assert marked(corpus) == [[("Mira", "PER")]]
    vermeil.write(corpus, tmp_path / "b.doccano.jsonl")
    assert json.loads((tmp_path / "b.doccano.jsonl").read_text())["label"] == [[8, 12, "PER"]]


def test_doccano_gets_the_same_keys_on_every_line(tmp_path):
    documents = [*GOLD, Document("Raw.", extras={"year": 2020}), Document("Hi", [], annotator="w")]
    vermeil.write(documents, tmp_path / "a.doccano.jsonl")
    records = list(map(json.loads, (tmp_path / "a.doccano.jsonl").read_text("utf-8").splitlines()))
    assert len({tuple((key, type(own)) for key, own in r.items()) for r in records}) == 1
    back = vermeil.read(tmp_path / "a.doccano.jsonl")
    assert (marked(back), back[2].extras) == (marked(documents), {"year": 2020})


def test_spans_uploaded_to_doccano_are_not_the_uploaders_work(tmp_path):
    vermeil.write(GOLD, tmp_path / "a.doccano.jsonl")
    upload = (tmp_path / "a.doccano.jsonl").read_text("utf-8")
    first, second = map(json.loads, upload.splitlines())
    own = f"{json.dumps(first | {'label': [[0, 3, 'PER']]})}\n{json.dumps(second)}\n"
    corpus = read_saved(tmp_path, "all.zip", zipped({"admin.jsonl": upload, "ann.jsonl": own}))
    assert corpus.annotators == ["uploaded", "uploaded", "ann", "ann"]
    assert marked(corpus)[2:] == [[("Zoë", "PER")], None]


def test_prodigy_tasks_all_have_their_own_hashes(tmp_path):
    vermeil.write([Document("Same.")] * 3, tmp_path / "a.prodigy.jsonl")
    tasks = list(map(json.loads, (tmp_path / "a.prodigy.jsonl").read_text().splitlines()))
    for name in ("_input_hash", "_task_hash"):
        assert len({task[name] for task in tasks}) == 3
        assert all(-(2**31) <= task[name] < 2**31 for task in tasks)


def test_label_studios_answers_about_whole_texts_are_no_empty_annotation(tmp_path):
    result = [{"type": "taxonomy", "value": {"taxonomy": [["Sport"]]}}]
    task = {"data": {"text": "Kiel won."}, "annotations": [{"result": result}]}
    assert marked(read_saved(tmp_path, "a.json", [task])) == [None]


def test_a_doc_without_the_span_group_is_not_annotated(tmp_path):
    need("docbin")
    import spacy

    docs = list(map(spacy.blank("xx"), ["Mira left", "Nothing here", "Unread text"]))
    docs[0].spans["mine"], docs[1].spans["mine"] = [docs[0].char_span(0, 4, "PER")], []
    spacy.tokens.DocBin(docs=docs).to_disk(tmp_path / "a.spacy")
    with pytest.raises(InputError, match="column='mine'"):
        vermeil.read(tmp_path / "a.spacy")
    assert marked(vermeil.read(tmp_path / "a.spacy", column="mine")) == [
        [("Mira", "PER")],
        [],
        None,
    ]


def test_bioc_quotes_a_discontinuous_span_with_dots(tmp_path):
    places = [{"offset": 0, "length": 4}, {"offset": 14, "length": 6}]
    annotation = {"infons": {"type": "D"}, "text": "lung ... cancer", "locations": places}
    passage = {"offset": 0, "text": "lung and skin cancer", "annotations": [annotation]}
    corpus = read_saved(tmp_path, "a.json", {"documents": [{"id": "1", "passages": [passage]}]})
    assert corpus[0].spans == (Span(0, 20, "D"),)
    assert corpus[0].spans[0].extras["fragments"] == [[0, 4], [14, 20]]


def test_the_latest_version_of_a_citation_replaces_the_others(tmp_path):
    def update(name, *versions, deleted=""):
        records = "".join(
            f'<PubmedArticle><MedlineCitation><PMID Version="{version}">7</PMID><Article>'
            f"<ArticleTitle>v{version}</ArticleTitle></Article></MedlineCitation></PubmedArticle>"
            for version in versions
        )
        return saved(tmp_path, name, f"<PubmedArticleSet>{records}{deleted}</PubmedArticleSet>")

    both, older = update("a.xml", 2, 1), update("b.xml", 1)
    gone = update("c.xml", deleted='<DeleteCitation><PMID Version="2">7</PMID></DeleteCitation>')
    for files, text in [([both], "v2"), ([both, older], "v2"), ([both, gone], "v1")]:
        corpus = vermeil.read(files)
        assert (corpus.ids, corpus.texts) == (["7"], [text])


WORD = (
    '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
    '<w:p><w:pPr><w:tabs><w:tab w:pos="1"/></w:tabs></w:pPr><w:r><w:t>Mice</w:t></w:r></w:p><w:p/>'
    "<w:p><w:r><w:t>IL-2 r</w:t></w:r><w:del><w:r><w:delText>x</w:delText></w:r></w:del>"
    "<w:ins><w:r><w:t>ose &amp; fell.</w:t></w:r></w:ins></w:p></w:body></w:document>"
)
JATS = (
    '<!DOCTYPE article PUBLIC "-//NLM//DTD JATS" "JATS.dtd"><article><front><article-meta>'
    '<article-id pub-id-type="pmc">12</article-id><title-group><article-title>Mice</article-title>'
    "</title-group><contrib>Holm</contrib></article-meta></front><body><sec><p><italic>IL-2</italic>"
    "\n rose &amp; fell.</p></sec></body><back><ref-list><ref>Ref</ref></ref-list></back></article>"
)
FRAGMENT = "<h1>Mice</h1><p><i>IL</i>-2\n rose &amp; fell.<script>x()</script></p>"
RIS = "TY  - JOUR\r\nAU  - Holm, M\r\nTI  - Mice\r\nAB  - IL-2 rose\r\n& fell.\r\nER  - \r\n"
RAW = {
    "a.docx": zipped({"word/document.xml": WORD}),
    "a.nxml": JATS,
    "a.xml": f"<pmc-articleset>{JATS[JATS.index('<article>') :]}</pmc-articleset>",
    "a.html": f"<!DOCTYPE html><html><head><style>p{{}}</style></head><body>{FRAGMENT}<br></html>",
    "fragment.txt": FRAGMENT,
    "a.ris": RIS,
    "ris.txt": f"Provider: a library\n\n{RIS}",
}


@pytest.mark.parametrize("name", RAW)
def test_articles_are_read_without_their_markup(name, tmp_path):
    corpus = read_saved(tmp_path, name, RAW[name])
    assert (corpus.texts, marked(corpus)) == (["Mice\nIL-2 rose & fell."], [None])


def test_a_word_file_beside_a_corpus_is_taken_for_its_guidelines(tmp_path):
    saved(tmp_path, "guide.docx", RAW["a.docx"])
    saved(tmp_path, "a.txt", "Some text.")
    assert vermeil.read(tmp_path).ids == ["a", "guide"]
    saved(tmp_path, "a.txt", "Mira B-PER\nleft O\n")
    assert vermeil.read(tmp_path).texts == ["Mira left"]
