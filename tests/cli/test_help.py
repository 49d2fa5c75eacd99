"""The help comes from the flag tables; the man page, the usage page and the completion are held to it."""

import re
import shlex
import subprocess

import pytest

from cli_support import BINARY, ROOT


@pytest.fixture
def commands(talkmap):
    """Each command's flags, by all their names, with the value that each takes."""
    listing = talkmap.output("help").split("Commands:\n")[1].split("\n\n")[0]
    found = {}
    for command in re.findall(r"^  (\w+)", listing, re.M):
        rows = re.findall(r"^  (?:(-\w),|   ) (--\S+)(?: (\S+))?", talkmap.output("help", command), re.M)
        found[command] = {name: value for *names, value in rows for name in names if name}
    assert {"map", "tail", "check", "doctor", "help"} <= set(found)
    assert found["map"]["-o"] == "FILE" and found["map"]["--per-pid"] == ""
    return found


def complete(*words, folder=None):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _talkmap; echo "${COMPREPLY[@]}"'
    line = ["bash", "-c", script, "-", ROOT / "tools/completion/talkmap.bash", BINARY, *words]
    return set(subprocess.run(line, capture_output=True, text=True, check=True, cwd=folder).stdout.split())


def test_version(talkmap):
    assert re.fullmatch(r"talkmap \d+\.\d+\.\d+\n", talkmap.output("--version"))


def test_no_command_shows_the_overview_as_an_error(talkmap):
    assert talkmap.run(status=2) == ("", talkmap.output("--help"))


def test_every_command_has_help_with_examples_within_100_columns(talkmap, commands):
    for command in commands:
        text = talkmap.output("help", command)
        assert talkmap.run(command, "--help") == talkmap.run(command, "--bad", "-h") == (text, "")
        assert f"talkmap {command}" in text.split("Examples:")[1]
        assert max(map(len, text.splitlines())) <= 100


def test_the_flags_of_every_example_are_accepted(talkmap, commands):
    for command in commands:
        for line in re.findall(r"^  (?:sudo )?talkmap ([^|\n]*)", talkmap.output("help", command), re.M):
            message = talkmap.refusal(*shlex.split(line), "--", "one-too-many", status=2)
            assert "unexpected argument one-too-many" in message


@pytest.mark.parametrize("page, entry", [("talkmap.1", r"^\.TP\n(.*)"), ("usage.md", r"^\| (`[^|]*)")])
def test_a_manual_lists_exactly_the_commands_flags_and_values(commands, page, entry):
    text = (ROOT / "docs" / page).read_text().replace("\\-", "-")
    entries = "\n".join(re.findall(entry, text, re.M))
    assert set(re.findall(r"(?<![\w-])--?\w[\w-]*", entries)) == {name for flags in commands.values() for name in flags}
    for command, flags in commands.items():
        assert re.search(rf" {command}\b", entries)
        for value in flags.values():
            assert "|" not in value or set(value.split("|")) <= set(re.findall(r"\w+", text))


def test_completion_offers_exactly_the_commands_flags_and_values(commands):
    assert complete("") == {*commands, "--help", "--version"}
    assert complete("help", "") == set(commands)
    for command, flags in commands.items():
        assert complete(command, "-") == {*flags, "--help"}
        for name, value in flags.items():
            if "|" in value:
                assert complete(command, name, "") == complete(command, name, "=") == set(value.split("|"))


def test_completion_knows_kinds_of_value(calls):
    assert complete("map", "-r", "ca", folder=calls.parent) == {"calls.pcap"}
    assert complete("check", "", folder=calls.parent) == {"calls.pcap"}
    assert complete("map", "--format", "=", "j") == {"json"}
    assert complete("map", "--duration", "") == set()
    assert complete("task", "") == {"start", "list", "show", "stop"}
    assert complete("task", "start", "O") >= {"ON_CPU", "OFF_CPU"}
    assert complete("profile", "--event", "") == set(
        "cpu off-cpu wall heap alloc lock itimer ctimer block mutex goroutine threadcreate".split())
    assert "--format" in complete("map", "--per-pid", "")
