import pytest

from vermeil.workflows.tasks.instructions import Guidelines

LABELS = ["PER", "LOC", "ORG"]


def shown_with(text, phrase, labels=LABELS):
    guidelines = Guidelines(text, labels)
    return [label for label in labels if phrase in "\n".join(guidelines.paragraphs([label]))]


@pytest.mark.parametrize(
    "heading",
    [
        *("# LOC:", "#LOC", "#LOC:", "  ## loc", "# LOC #", "#\tLOC.", "# **LOC**", "# `LOC`"),
        *("＃ＬＯＣ：", "# 2. LOC", "# LOC (towns, seas)", "# LOC - not ORG", "# LOC: not ORG"),
        *("# Places (LOC)", "# Label: LOC", "# The LOC label", "# Locations", "#\xa0LOC"),
    ],
)
def test_a_heading_is_matched_to_its_label(heading):
    text = f"Be careful.\n# PER\nPets count.\n{heading}\nSeas count.\n# ORG\nBands count."
    assert shown_with(text, "Seas") == ["LOC"]
    assert shown_with(text, "Pets") == ["PER"]
    assert shown_with(text, "careful") == LABELS


@pytest.mark.parametrize("form", ["{}:", "{}\n===", "{}\n---", "**{}**", "[{}]", "== {} =="])
def test_headings_without_hashes(form):
    text = "{}\nPets count.\n\n{}\nSeas count.\n\n{}\nMonthly.".format(
        *map(form.format, ["PER", "LOC", "Pay"])
    )
    assert [shown_with(text, word) for word in ("Pets", "Seas", "Monthly")] == [
        ["PER"],
        ["LOC"],
        LABELS,
    ]


def test_several_labels_subheadings_and_hashtags():
    text = "# LOC and ORG\nTeams.\n## Examples\n#Leeds is a town.\nPER:\nnot here\n# Not PER\nAll."
    for phrase in ("Teams", "#Leeds is a town", "not here"):
        assert shown_with(text, phrase) == ["LOC", "ORG"]
    assert shown_with(text, "All.") == LABELS
    assert shown_with("# Cell line\nHeLa", "HeLa", ["cell_line", "DNA"]) == ["cell_line"]


def test_a_section_that_matches_no_task_is_reported(caplog):
    text = "# PER\nPets count.\n#ORGG\nBands count.\n# LOC\nSeas count."
    assert shown_with(text, "Bands") == LABELS
    Guidelines(text, LABELS).warn_about_sections([["PER"], ["ORG"]])
    general, unused = caplog.messages
    assert "shown with every label: '#ORGG'" in general
    assert "left out" in unused and "'LOC'" in unused
