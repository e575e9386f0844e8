import shlex
import shutil
import sys
from pathlib import Path

import pytest

import vermeil
from tests.members.tiny import GOLD, NO_GOLD, found
from vermeil import Corpus, Region, VermeilError
from vermeil.members import learns, member_from, run_member
from vermeil.scoring import score

TEXT = Corpus.of(["😀 Ada left.", "", "so did Alan"])
CAPITALS = """
for doc in docs:
    tokens = [t for t in doc.get("tokens", []) if doc["text"][t[0]].isupper()]
    print(json.dumps({"spans": [{"start": a, "end": b, "label": "PER"} for a, b in tokens]}))
"""


@pytest.fixture
def program(tmp_path):
    def member(body, arguments="", options=""):
        path = tmp_path / "my program.py"
        path.write_text(f"import json, sys\ndocs = list(map(json.loads, sys.stdin.buffer))\n{body}")
        line = shlex.join([sys.executable, "-S", str(path)])
        return member_from(f"command[{options}]:{line} {arguments}")

    return member


def test_a_program_gets_tokens_and_votes_on_the_labels_it_uses(program):
    member = program(CAPITALS)
    layer = run_member(member, TEXT, GOLD)
    assert found(layer) == [[("Ada", "PER")], [], [("Alan", "PER")]]
    assert layer.asked == [(Region(labels=["PER"]),)] * 3
    assert not learns(member)


def test_no_shell_reads_the_arguments_and_gold_comes_as_a_file(program):
    body = """
label = f"{sys.argv[1]} {sys.argv[2]} {len(open(sys.argv[3][5:]).readlines())}"
print(json.dumps({"spans": [[0, 1, label]]}), '{"spans": null}', '{"spans": []}', sep="\\n\\n")
"""
    member = program(body, "$HOME; * gold={gold}")
    assert learns(member)
    assert found(run_member(member, TEXT, GOLD)) == [[("😀", f"$HOME; * {len(GOLD)}")], None, []]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sys.exit('out of cheese')", "status 1.*\nout of cheese"),
        (CAPITALS + "sys.exit(3)", "status 3"),
        ("print('Loading...')", "line 1: 'Loading...' is not a JSON object"),
        ("print('{\"spans\": []}')", "ended after 1 of 3 lines"),
        ("print('{\"spans\": []}\\n' * 4)", "more lines than"),
        ('print(\'{"id": "x", "spans": []}\')', "not that of document"),
        ('print(\'{"spans": [[0, 50, "X"]]}\\n\' * 3)', "from 0 to 50 does not fit"),
    ],
)
def test_a_faulty_program_stops_the_run(program, body, message, tmp_path):
    with pytest.raises(VermeilError, match=f"(?s)The member command.* failed: .*{message}"):
        run_member(program(body), TEXT, NO_GOLD, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_silent_or_missing_program(program):
    with pytest.raises(VermeilError, match=r"wrote nothing for 0\.1 s"):
        run_member(program("import time; time.sleep(600)", options="timeout=0.1"), TEXT, NO_GOLD)
    with pytest.raises(VermeilError, match="no such program"):
        member_from("command:no-such-program --flag")


def test_it_runs_again_only_when_its_script_changes(program, tmp_path):
    body = f"open({str(tmp_path / 'runs')!r}, 'a').write('.')\n{CAPITALS}"
    for own, options in [(body, ""), (body, "map=PER=WHO"), (body + "\n# changed", "")]:
        layer = run_member(program(own, options=options), TEXT, NO_GOLD, tmp_path / "store")
        assert layer.labels == ["WHO" if options else "PER"]
    assert (tmp_path / "runs").read_text() == ".."


def test_a_stored_layer_depends_on_imported_modules_and_named_folders(tmp_path):
    paths = [tmp_path / name for name in ("main.py", "rules.py", "lib/__init__.py", "model/bin")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("")
    words = [sys.executable, str(paths[0]), f"--model={tmp_path / 'model'}"]
    member = member_from(f"command:{shlex.join(words)}")
    seen = {member.fingerprint()}
    for path in [*paths, tmp_path / "output.jsonl"]:
        path.write_text("changed")
        seen.add(member.fingerprint())
    assert len(seen) == 1 + len(paths)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("opennlp"), reason="OpenNLP is not installed")
def test_real_opennlp_learns_from_the_gold():
    sample = Path(vermeil.__file__).parent / "sample"
    gold, test = (vermeil.read(sample / f"{name}.jsonl") for name in ("gold", "test"))
    script = Path(__file__).parents[2] / "examples" / "opennlp_member.py"
    member = member_from(f"command:{shlex.join([sys.executable, str(script)])} --train {{gold}}")
    layer = run_member(member, Corpus.concat([TEXT, test, gold]), gold)
    assert score(gold, layer[-len(gold) :], strict=True).f1 > 0.9
    assert score(test, layer[len(TEXT) : -len(gold)], strict=True).f1 > 0.3
