"""`talkmap diff` on folded stacks, and what `talkmap profile` refuses before it records."""

import gzip
import json
import os
import pty
import xml.etree.ElementTree as ElementTree

import pytest

OLD = "shop;main;price 50\nshop;main;load;vfs_read_[k] 30\nshop;main;cache 10\nshop;main 10\n"
NEW = "shop;main;price 200\nshop;main;load;vfs_read_[k] 300\nshop;main;retry 400\nshop;main 100\n"
TOPOLOGY = json.dumps({"schema": 1, "window": {"seconds": 1}, "nodes": [], "edges": []})
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def files(tmp_path):
    def write(old=OLD, new=NEW):
        for name, content in ("old", old), ("new", new):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return "old", "new"

    return write


def frames_of(document):
    groups = ElementTree.fromstring(document).iter(f"{SVG}g")
    return {group.get("data-name"): group for group in groups if "frame" in group.get("class", "")}


def test_the_table_compares_shares_and_shows_what_vanished(talkmap, files):
    assert talkmap.run("diff", *files()) == ("""\
1 grew, 2 shrank, 4 alike, as shares of 100 and 1000

CHANGE   SELF OLD     NEW  POINTS  TOTAL OLD     NEW  POINTS  FUNCTION
grew            -   40.0%   +40.0          -   40.0%   +40.0  retry
shrank      50.0%   20.0%   -30.0      50.0%   20.0%   -30.0  price
shrank      10.0%       -   -10.0      10.0%       -   -10.0  cache
""", "")


def test_a_recursive_function_counts_once_and_callers_come_last(talkmap, files):
    result = json.loads(talkmap.output("diff", "--format", "json", *files("p;a;f;f;f 1\np;g 3", "p;a;f;f 3\np;g 1")))
    assert [row["name"] for row in result["grew"]] == ["f", "a"]
    assert result["grew"][0]["old"] == {"self_percent": 25, "total_percent": 25}
    assert result["grew"][1]["new"] == {"self_percent": 0, "total_percent": 75}
    assert (result["weight"], result["unchanged"]) == ({"old": 4, "new": 4}, 1)


def test_a_large_change_in_callees_outweighs_a_small_one_in_self(talkmap, files):
    names = files("p;a;f 60\np;noise 2\np;g 38", "p;a 1\np;a;f 10\np;noise 1\np;g 88")
    result = json.loads(talkmap.output("diff", "--format", "json", *names))
    assert [row["name"] for row in result["shrank"]] == ["f", "a", "noise"]


def test_the_threshold_and_the_exit_code(talkmap, files):
    assert "2 functions differ" in talkmap.run("diff", "--exit-code", "--share-change", "30", *files(), status=1)[1]
    assert talkmap.output("diff", "--exit-code", "--share-change", "41", *files()).startswith("No differences")
    assert talkmap.output("diff", "--exit-code", *files(OLD, OLD * 3)).startswith("No differences")


@pytest.mark.parametrize("variant", [
    OLD.replace("\n", "\r\n"), OLD.encode("utf-16"), OLD.encode("utf-8-sig"), OLD.rstrip(), OLD.replace(" ", "\t"),
    "# taken in 2026\n\n" + OLD, OLD.replace("\n", ".0  \n"), OLD.replace(" 50", " 20.5\nshop;main;price 29.5"),
    OLD.replace(" ", "; "),
], ids=["crlf", "utf-16", "bom", "unended", "tabs", "comment", "decimals", "repeated", "last-semicolon"])
def test_other_tools_spellings_read_alike(talkmap, files, variant):
    assert talkmap.output("diff", *files(variant)) == talkmap.output("diff", *files())


def test_names_may_hold_spaces_and_begin_like_json_or_a_comment(talkmap, files):
    names = files("{closure};f(int, char) const 1\n#0;job 2 1", "{closure};f(int, char) const 1")
    result = json.loads(talkmap.output("diff", "--format", "json", *names))
    assert [(row["name"], row["new"]) for row in result["shrank"]] == [("job 2", None), ("#0", None)]
    assert result["grew"][0]["name"] == "f(int, char) const"


@pytest.mark.parametrize("content, cause", [
    (OLD + "shop;main\n", "new:5: not a folded stack"),
    ("stack count\n" + OLD, "new:1: not a folded stack"),
    (OLD + "shop;main -3\n", "new:5"),
    (OLD + "shop;main 1,200\n", "shop;main 1,200"),
    (OLD + "shop 99999999999999999999\n", "add up to more than"),
    ("a;b 1 2\na;c 3 4\n", "two weights"),
    ("a;b 0\n", "no stack in it has any weight"),
    ("", "it is empty"),
    (gzip.compress(b"x"), "pprof"),
    ('{"schema":1,"type":"ON_CPU"}', "a profile as JSON"),
    (TOPOLOGY, "old is a folded profile and new is JSON"),
], ids=lambda value: value[-20:] if isinstance(value, str) else "bytes")
def test_a_bad_file_is_named_with_its_fault(talkmap, files, content, cause):
    message = talkmap.refusal("diff", *files(new=content), status=1)
    assert "new" in message and cause in message


def test_files_of_neither_kind_and_flags_of_the_other_are_refused(talkmap, files):
    assert "old: not JSON, and its first line" in talkmap.refusal("diff", *files("one", "two"), status=1)
    assert "--share-change" in talkmap.refusal("diff", *files(), "--min-calls", 3, status=2)
    for flags in ["--format", "svg"], ["--share-change", 3]:
        assert "is for profiles" in talkmap.refusal("diff", *files(TOPOLOGY, TOPOLOGY), *flags, status=2)


def test_a_stack_too_deep_keeps_its_leaf_and_is_mentioned(talkmap, files):
    output, messages = talkmap.run("diff", *files(new="shop" + ";deep" * 400 + ";leaf 5"))
    assert "leaf" in output and "new: stacks cut: 1" in messages


def test_the_flame_graph_needs_no_script_to_show_what_changed(talkmap, files, tmp_path):
    talkmap.run("diff", *files(), "-o", "changes.svg")
    frames = frames_of((tmp_path / "changes.svg").read_bytes())
    boxes = {name: group.find(f"{SVG}rect") for name, group in frames.items()}
    widths = {name: float(box.get("width")) / float(boxes["all"].get("width")) for name, box in boxes.items()}
    assert widths == pytest.approx(dict(all=1, shop=1, main=1, cache=.05, load=.3, vfs_read=.3, price=.35, retry=.2))
    labels = {name: group.findtext(f"{SVG}text") for name, group in frames.items()}
    assert [labels[name] for name in ("retry", "price", "vfs_read")] == ["retry (new)", "price (-30.0)", "vfs_read [k]"]
    assert "(gone)\ntotal 10.0% → 0, -10.0 points" in frames["cache"].findtext(f"{SVG}title")
    redness = {name: int(box.get("fill")[1:3], 16) - int(box.get("fill")[5:], 16) for name, box in boxes.items()}
    assert redness["price"] < redness["cache"] < redness["load"] < 0 < redness["retry"]


def test_names_stay_text(talkmap, files):
    names = ['"><script>alert(1)</script>', "]]>&amp", "日本語" * 300, "a\uffff\u202e\x7f\tb"]
    document = talkmap.output("diff", "--format", "svg", *files(new=";".join(["shop", *names]) + " 1"))
    assert {*names[:2], "a\ufffd\\u202e\\x7f\\x09b"} < set(frames_of(document))
    assert document.count("<script") == 1


def test_a_renamed_program_is_compared_with_itself(talkmap, files):
    tree = talkmap.output("diff", "--format", "tree", *files(new=NEW.replace("shop", "shop-2")))
    assert "The old root, shop, is shown" in tree
    assert "50.0%   20.0%   -30.0      price\n" in tree


def test_profile_refuses_bad_flags(talkmap):
    for flags, cause in [([], "needs --pid"), (["--pid", "5000001,x"], "not a whole number"),
                         (["--by", "size"], "count or by duration"),
                         (["--format", "png"], "tree, svg, folded, pprof, json"), (["--frequency", 0], "--frequency"),
                         (["--pid", os.getpid(), "--off-cpu", "--frequency", 9], "can't go with --off-cpu"),
                         (["--pid", os.getpid(), "--off-cpu", "--event", "wall"], "can't go with --event wall"),
                         (["--pid", os.getpid(), "--by", "bytes"], "cpu can't be weighed --by bytes"),
                         (["--pid", os.getpid(), "--cgroup", "."], "--cgroup can't go with --pid"),
                         (["--event", "ram"], "an event is one of cpu, off-cpu, wall, heap"),
                         (["--pid", ",".join(map(str, range(5000001, 5000300)))], "at most 256")]:
        assert cause in talkmap.refusal("profile", *flags, status=2)
    assert "gone/out.svg" in talkmap.refusal("profile", "--pid", os.getpid(), "-o", "gone/out.svg", status=1)


def test_profile_sends_no_binary_to_a_terminal(talkmap):
    ends = pty.openpty()
    try:
        message = talkmap.refusal("profile", "--pid", os.getpid(), "--format", "pprof", stdout=ends[1], status=2)
    finally:
        for end in ends:
            os.close(end)
    assert "add -o FILE" in message
