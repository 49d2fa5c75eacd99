"""Holds docs/limits.md and the table's notes to the names that the source can report."""

import re

import pytest

from cli_support import ROOT

NOTES = ROOT / "src/output/topology/notes.c"
# A name reaches the counters as a literal in one of these: a call, a call of a wrapper, a variable or a macro.
LIMIT_SITES = (r"\b(?:counters_hit_limit|pool_create|give_up\w*)\([^;{]*;"
               r"|\b(?:\w+_)?limit(?:_name)? = [^;]*;|#define LIMIT_.*")
UNSEEN_SITES = r"\bcounters_note_unseen\([^;{]*;"
KINDS = pytest.mark.parametrize("sites, heading, table", [
    (LIMIT_SITES, "Counted limits", "LIMITS"),
    (UNSEEN_SITES, "What a capture can't see", "UNSEEN"),
], ids=["limits", "unseen"])


def names_in_source(sites):
    source = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    names = {name for site in re.findall(sites, source) for name in re.findall(r'"([a-z0-9_]+)"', site)}
    assert names
    return sorted(names)


def between(text, start, end):
    return text.split(start)[1].split(end)[0]


@KINDS
def test_the_page_has_one_row_for_each_name(sites, heading, table):
    section = between((ROOT / "docs/limits.md").read_text(), f"\n## {heading}\n", "\n## ")
    assert sorted(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == names_in_source(sites)


@KINDS
def test_the_notes_have_one_sentence_for_each_name(sites, heading, table):
    sentences = between(NOTES.read_text(), f" {table}[] = {{", "};")
    assert sorted(re.findall(r'\{"(\w+)",', sentences)) == names_in_source(sites)
