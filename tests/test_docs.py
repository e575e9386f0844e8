"""The manual against the code: its example, links, names, options and order of packages."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import typer

import vermeil
from vermeil.cli.app import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def prose_of(page):
    return FENCED.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_by_command(command=None, words="vermeil"):
    command = command or typer.main.get_command(build_app())
    found = {words: {"--help", *(o for p in command.params for o in (*p.opts, *p.secondary_opts))}}
    for name, own in getattr(command, "commands", {}).items():
        found |= options_by_command(own, f"{words} {name}")
    return found


def command_lines(page):
    blocks = [code for language, code in FENCED.findall(text_of(page)) if language != "python"]
    inline = [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose_of(page))]
    code = "\n".join([*blocks, *inline]).replace("\\\n", " ").replace(r"\|", " ")
    unquoted = re.sub(r'"[^"\n]*"', "", code)
    return [line.strip() for line in re.findall(r"(?<!\S)vermeil +[a-z-][^\n|#]*", unquoted)]


def test_the_example_finds_its_span(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    [(_, example)] = FENCED.findall(text_of("docs/reference.md"))
    exec(example, {})
    assert capsys.readouterr().out == "[('Leeds', 'LOC')]\n1.0\n"


def test_links_and_anchors_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((.+?)\)", prose_of(page))]

    def resolves(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    broken = [(p.name, link) for p, link in links if "://" not in link and not resolves(p, link)]
    assert links
    assert not broken


def test_the_reference_has_every_command_and_public_name():
    reference, commands = text_of("docs/reference.md"), options_by_command()
    assert "vermeil tasks export" in commands
    assert not [words for words in commands if f"`{words} " not in reference]
    named = {*re.findall(r"`(?:vermeil )?(\w+)", reference)}
    assert not set(vermeil.__all__) - named


def test_command_lines_use_only_commands_and_options_that_exist():
    commands = options_by_command()
    lines = [(page.name, line) for page in PAGES for line in command_lines(page)]

    def is_valid(line):
        words = line.split()
        depth = max(n for n in (1, 2, 3) if " ".join(words[:n]) in commands)
        options = {*re.findall(r"(?<![\w-])--?[a-z][\w-]*", line)}
        names_one = depth > 1 or words[1].startswith("-")
        return names_one and options <= commands[" ".join(words[:depth])]

    assert not is_valid("vermeil tag model --gold x") and not is_valid("vermeil label x")
    assert lines
    assert not [(page, line) for page, line in lines if not is_valid(line)]


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_the_table_of_packages():
    section = text_of("docs/architecture.md").split("## Packages")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    row = {name: n for n, cell in enumerate(cells) for name in re.findall(r"\w+", cell)}
    source, upward = ROOT / "src" / "vermeil", []
    for file in source.rglob("*.py"):
        own = file.relative_to(source).parts[0].removesuffix(".py")
        if own in ("__init__", "__main__", "sample"):
            continue
        used = {name.split(".")[1] for name in imported_by(file) if name.startswith("vermeil.")}
        # A public name is not in the table, and stands for `api`.
        upward += [(file, name) for name in used if row.get(name, row["api"]) < row[own]]
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    source = ROOT / "src"
    modules = {
        ".".join(file.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): file
        for file in source.rglob("*.py")
    }

    def module_of(name):
        return name if name in modules else name.rpartition(".")[0]

    graph = {
        name: {module_of(used) for used in imported_by(file)} & modules.keys() - {name}
        for name, file in modules.items()
    }
    assert "vermeil.corpus" in graph["vermeil.taggers.base"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which names the modules


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for file in (ROOT / "src").rglob("*.py")
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    )
    assert names["Corpus"] == 1
    assert not [name for name, count in names.items() if count > 1]
