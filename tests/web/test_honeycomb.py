"""The honeycomb alone, fed made-up topologies: pointer, keys, search and focus."""
import itertools
import re

import pytest

from .browser import webdriver

MOUNT = """return import('./map/honeycomb.js').then(({createHoneycomb}) => {
    const container = document.createElement('div');
    container.style.height = '100vh';
    document.body.replaceChildren(container);
    window.told = {};
    window.comb = createHoneycomb(container, {onSelect: (is) => told.selection = is, onView: (is) => told.view = is});
})"""
PLACES = """return Object.fromEntries([...document.querySelectorAll('[data-node]')].map((node) => {
    const box = node.querySelector('path').getBoundingClientRect();
    return [node.dataset.node, [box.x, box.y, box.width].map(Math.round)];
}))"""
SHOP = [("shopper", "nginx"), ("nginx", "orders"), ("orders", "payments", 7), ("orders", "stock")]


def topology(*calls):
    """Each call is (caller, callee) or (caller, callee, errors)."""
    edges = [{"id": f"e{index}", "source": source, "target": target, "transport": "tcp", "port": 8000 + index,
              "protocol": "http1", "calls": 100, "calls_per_second": 10, "errors": sum(errors), "unanswered": 0,
              "failed_connects": 0, "trouble": ["errors"] * len(errors)}
             for index, (source, target, *errors) in enumerate(calls)]
    names = sorted({name for call in calls for name in call[:2]})
    return {"nodes": [{"id": name, "kind": "process", "name": name, "service": name} for name in names], "edges": edges}


@pytest.fixture
def show(page, daemon):
    page.visit(f"http://127.0.0.1:{daemon.port}/")
    page.field("Token")
    page.run(MOUNT)
    return lambda *calls: page.run("comb.update(arguments[0])", topology(*calls))


def focused(page):
    return page.driver.switch_to.active_element.accessible_name


def shown(page, selector):
    return {node.get_attribute("data-node") for node in page.all(selector) if node.is_displayed()}


def test_opposite_parallel_and_self_edges_can_each_be_clicked(page, show):
    calls = [("a", "b"), ("a", "b", 5), ("b", "a", 9), ("b", "a"), ("a", "a"), ("a", "a", 1)]
    show(*calls)
    for index in range(len(calls)):
        page.click(re.compile(f"on {8000 + index}"))
        assert page.run("return told.selection") == {"kind": "edge", "id": f"e{index}"}


def test_a_failing_edge_differs_by_more_than_colour(page, show):
    show(*SHOP)
    assert page.button(re.compile("orders → payments.*failing, 7 errors")).get_attribute("textContent") == "! 7%"
    dashes = [line.value_of_css_property("stroke-dasharray") for line in page.all(".comb-line")]
    assert [dash != "none" for dash in dashes] == [False, False, False, True]


def test_focus_and_cells_survive_a_refresh(page, show):
    show(*SHOP, ("nginx", "stock"))
    before = page.run(PLACES)
    page.run("arguments[0].focus()", page.button(re.compile("nginx → orders")))
    show(SHOP[0], ("nginx", "orders", 50), *SHOP[2:])
    assert re.search("nginx → orders.*failing", focused(page))
    assert page.run(PLACES) == before
    show(SHOP[0], ("nginx", "stock"))
    assert page.run(PLACES)["nginx"] == before["nginx"]
    show(SHOP[0])
    assert focused(page) == "Honeycomb"


def test_a_large_map_has_two_tab_stops_and_keys_for_the_rest(page, show):
    show(*((f"n{index // 3}", f"n{index}", index == 200) for index in range(1, 300)))
    assert len(page.all("svg [tabindex='0']")) == 2
    page.press("TAB")
    assert focused(page) == "n0, process"
    page.press("e")
    assert focused(page).startswith("n0 → ")
    page.run("document.querySelector('[data-node=n0]').focus()")
    page.press("n", "ENTER")
    assert page.run("return told.selection") == {"kind": "node", "id": "n1"}
    page.press("ARROW_UP", "ARROW_DOWN", "ARROW_LEFT", "ARROW_RIGHT", "ARROW_RIGHT")
    assert re.fullmatch(r"n(?!1,)\d+, process.*", focused(page))


def test_a_far_map_names_the_chosen_ends_and_no_name_covers_another(page, show):
    show(*((f"service-{index // 3}", f"service-{index}") for index in range(1, 300)))
    page.run("comb.search('service-1'); comb.select({kind: 'edge', id: 'e298'})")
    names = page.run("""return [...document.querySelectorAll('.comb-callout text')].filter((name) => name.textContent)
        .map((name) => ({text: name.textContent, ...name.getBoundingClientRect().toJSON()}))""")
    assert {"service-99", "service-299"} < {name["text"] for name in names}
    for a, b in itertools.combinations(names, 2):
        assert abs(a["y"] - b["y"]) > 10 or a["right"] < b["left"] or b["right"] < a["left"], (a, b)


def test_the_first_edge_in_the_tab_order_is_the_worst(page, show):
    show(*SHOP)
    page.press(*["TAB"] * 6)
    assert focused(page).startswith("orders → payments")


def test_search_highlights_and_focus_hides(page, show):
    show(*SHOP)
    page.run("comb.search('ST')")
    assert shown(page, "[data-node].match") == {"stock"}
    page.see("1 of 5 nodes and 1 of 4 edges match")
    page.run("comb.search('tcp 8002')")
    assert [edge.get_attribute("data-edge") for edge in page.all("[data-edge]:not(.faded)")] == ["e2"]
    page.run("comb.search(''); comb.focus('nginx')")
    assert shown(page, "[data-node]") == {"shopper", "nginx", "orders"}
    page.run("comb.focus(null)")
    assert len(shown(page, "[data-node]")) == 5


def test_dragging_pans_without_selecting_and_the_view_can_be_restored(page, show):
    show(*SHOP)
    x, y, width = page.run(PLACES)["nginx"]
    webdriver.ActionChains(page.driver).drag_and_drop_by_offset(page.button("nginx, process"), 60, 30).perform()
    assert page.run(PLACES)["nginx"] == pytest.approx([x + 60, y + 30, width], abs=1)
    assert page.run("return told.selection") is None
    page.click("Zoom out")
    zoomed = page.run(PLACES)["nginx"]
    assert zoomed[2] < width
    view = page.wait("the view to be told", lambda: page.run("return told.view?.zoom < 1.2 && told.view"))
    page.press("0")
    assert page.run(PLACES)["nginx"] == [x, y, width]
    page.run("comb.setView(arguments[0])", view)
    assert page.run(PLACES)["nginx"] == pytest.approx(zoomed, abs=2)


def test_long_and_hostile_names_are_whole_text_within_their_hexagons(page, show):
    names = ["checkout-worker.py", "<img src=x onerror=alert(1)>", "W" * 255]
    show(names[:2], names[1:])
    for name in names:
        page.see(name)
        node = page.button(f"{name}, process")
        assert page.find("text", within=node).rect["width"] < page.find(".comb-hexagon", within=node).rect["width"]
    assert not page.all("img")
