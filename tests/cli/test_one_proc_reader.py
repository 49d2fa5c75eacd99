"""Holds src/proc/procfs to being the only code that builds a path in /proc."""

import re

from cli_support import ROOT

PROCFS = ROOT / "src/proc/procfs"
# Comments and character constants are matched too, so that a quote inside one can't begin a string.
TOKEN = re.compile(r'''/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\])*'|"((?:\\.|[^"\\])*)"''', re.DOTALL)
# It compares a program's own arguments with this prefix, and opens nothing.
NOT_OPENED = {("proc/identity/name.c", "/proc/")}
# The helper, which procfs itself calls, names a descriptor that it was given.
OWN_DESCRIPTOR = {("privilege/duties.c", "/proc/self/fd/%d")}


def proc_paths(source):
    return [text for text in TOKEN.findall(source) if re.fullmatch(r"/proc(/\S*|%\S*)?", text)]


def sources_outside_procfs():
    return {str(path.relative_to(ROOT / "src")): path.read_text()
            for path in (ROOT / "src").rglob("*.[ch]") if path.parent != PROCFS}


def test_paths_are_told_from_comments_and_messages():
    source = '''/* "/proc/a" */ if (c == '"') open("/proc/%u/stat"); opendir("/proc"); fail("/proc is missing");'''
    assert proc_paths(source) == ["/proc/%u/stat", "/proc"]
    assert proc_paths((PROCFS / "procfs.c").read_text())


def test_only_procfs_builds_a_proc_path():
    found = {(name, path) for name, source in sources_outside_procfs().items() for path in proc_paths(source)}
    assert found - NOT_OPENED - OWN_DESCRIPTOR == set()


def test_one_file_reads_capabilities():
    assert [name for name, source in sources_outside_procfs().items()
            if re.search(r"SYS_capget|cap_get_proc|CapEff", source)] == ["privilege/capabilities.c"]
