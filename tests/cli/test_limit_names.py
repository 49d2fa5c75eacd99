"""Holds the table of limits, the notes and docs/limits.md to what the source can report."""

import re

from cli_support import ROOT

SOURCE = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
LIMITS = re.findall(r'^LIMIT\((\w+), "(\w+)",', (ROOT / "include/talkmap/limits.def").read_text(), re.MULTILINE)
UNSEEN = sorted({name for site in re.findall(r"\bcounters_note_unseen\([^;{]*;", SOURCE)
                 for name in re.findall(r'"(\w+)"', site)})


def between(text, start, end):
    return text.split(start)[1].split(end)[0]


def documented(heading):
    section = between((ROOT / "docs/limits.md").read_text(), f"\n## {heading}\n", "\n## ")
    return sorted(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE))


def test_each_limit_is_counted_somewhere_under_its_own_name():
    assert LIMITS
    assert [name for constant, name in LIMITS if constant != name.upper()] == []
    assert [name for constant, name in LIMITS if not re.search(rf"\bLIMIT_{constant}\b", SOURCE)] == []


def test_the_page_has_one_row_for_each_limit():
    assert documented("Counted limits") == sorted(name for _, name in LIMITS)


def test_the_page_and_the_notes_explain_each_thing_unseen():
    sentences = between((ROOT / "src/output/topology/notes.c").read_text(), " UNSEEN[] = {", "};")
    assert UNSEEN
    assert documented("What a capture can't see") == sorted(re.findall(r'\{"(\w+)",', sentences)) == UNSEEN
