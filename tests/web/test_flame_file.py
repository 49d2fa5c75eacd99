"""A flame graph as an SVG file, opened from disk."""
import subprocess

import pytest

HOSTILE = '<img src=x onerror="alert(1)">]]></script>'
OLD = "shop;main;price 50\nshop;main;load;load;vfs_read_[k] 30\nshop;main;load;[libc.so.6] 10\nshop;main;cache 10\n"
NEW = f"shop;main;price 20\nshop;main;load;load;vfs_read_[k] 10\nshop;main;load;[libc.so.6] 30\nshop;{HOSTILE} 40\n"


@pytest.fixture
def graph(page, binary, tmp_path):
    (tmp_path / "old").write_text(OLD)
    (tmp_path / "new").write_text(NEW)
    subprocess.run([binary, "diff", "old", "new", "-o", "changes.svg"], cwd=tmp_path, check=True)
    page.visit((tmp_path / "changes.svg").as_uri())
    page.field("Search")
    return page


def box(page, name):
    return page.find(f"[data-name='{name}'] rect")


def share(page, name):
    return pytest.approx(box(page, name).rect["width"] / box(page, "all").rect["width"], abs=0.005)


def names(page, selector):
    return [group.get_dom_attribute("data-name") for group in page.all(selector)]


def test_a_click_zooms_and_the_button_and_escape_reset(graph):
    assert (share(graph, "load"), share(graph, "vfs_read")) == (0.4, 0.2)
    assert not graph.button("Reset zoom").is_enabled()
    for reset in lambda: graph.click("Reset zoom"), lambda: graph.press("ESCAPE"), lambda: box(graph, "all").click():
        box(graph, "load").click()
        assert (share(graph, "main"), share(graph, "load"), share(graph, "vfs_read")) == (1, 1, 0.5)
        assert names(graph, ".frame:not(.hidden)") == ["all", "shop", "main", "load", "[libc.so.6]", "load", "vfs_read"]
        reset()
        assert (share(graph, "load"), share(graph, "price")) == (0.4, 0.35)


def test_search_counts_each_stack_once(graph):
    for text, found, said in [("LOAD", ["load", "load"], "Matched: 40.0% → 40.0% of all"),
                              ("[libc.so.6]", ["[libc.so.6]"], "Matched: 10.0% → 30.0% of all"),
                              ("^(price|cache)$", ["cache", "price"], "Matched: 60.0% → 20.0% of all"),
                              ("((", [], "No match")]:
        graph.press("ESCAPE")
        box(graph, "all").click()
        graph.press("/", text)
        assert (names(graph, ".matched"), graph.find("#matched").text) == (found, said)


def test_a_search_leads_out_of_the_zoom_to_its_matches(graph):
    for text, ending in [("main", "of all"), ("price|cache", "some outside the zoom"), ("vfs", "all outside the zoom")]:
        graph.press("ESCAPE")
        box(graph, "price").click()
        graph.press("/", text)
        assert graph.find("#matched").text.endswith(ending)
    graph.click("Show the matches")
    assert names(graph, ".matched") == ["vfs_read"] and graph.find("#matched").text.endswith("of all")
    assert [button.text for button in graph.all("button")] == ["Reset zoom"]


def test_it_fills_the_window_and_a_name_stays_text(graph):
    graph.resize(900, 600)
    graph.wait("the graph to narrow", lambda: 850 < box(graph, "all").rect["width"] < 900)
    box(graph, HOSTILE).click()
    assert graph.find("#details").get_property("textContent").startswith(f"{HOSTILE} (new) · total 0 → 40.0%")
    assert graph.find(f"[data-name='{HOSTILE}'] text").text == f"{HOSTILE} (new)"
    assert graph.run("return document.querySelectorAll('img, script').length") == 1
