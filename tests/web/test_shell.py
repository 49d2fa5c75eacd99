"""The page's shell: signing in, the address, time ranges, banners, themes and live refreshes."""
import re
import subprocess
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from cli.cli_support import capture
from sandbox import wait_until

EDGE = re.compile(r"client\.py → orders\.py")
# Each hexagon's middle from the frame's, and its width, in pixels.
PICTURE = """const frame = document.querySelector('.comb-frame').getBoundingClientRect();
return Object.fromEntries([...document.querySelectorAll('.comb-hexagon')].map((cell) => {
    const box = cell.getBoundingClientRect();
    return [cell.parentNode.textContent,
            [box.x + box.right - frame.x - frame.right, box.y + box.bottom - frame.y - frame.bottom, 2 * box.width]
                .map((twice) => twice / 2)];
}))"""


def address(page):
    return dict(parse_qsl(urlsplit(page.driver.current_url).fragment))


def talk(bench):
    bench.server(8000, "orders.py")
    client = bench.client(8000)
    client.call("/pay?status=503&text=exhausted", times=3)
    return client


def open_edge(page):
    page.click(EDGE, page.find("aside"))
    page.find("svg", "Call rate over the window")


def focused(page):
    return page.driver.switch_to.active_element


def test_a_missing_or_wrong_token_gets_the_form_and_a_right_one_leaves_no_trace(page, daemon):
    page.allow("status of 40[13]")
    page.visit(f"http://127.0.0.1:{daemon.port}/")
    for token, answer in [("wrong-but-long-enough", "not valid"), (daemon.token("metrics"), "only read metrics"),
                          (daemon.token("viewer"), "No traffic in this window")]:
        page.fill("Token", token)
        page.press("ENTER")
        page.see(answer)
    assert focused(page).tag_name == "main"
    page.click("Sign out")
    page.button("Sign in")

    page.open(daemon, view="range=1h")
    page.see("talkmap doctor")
    assert address(page) == {"range": "1h"} and daemon.token() not in page.driver.page_source
    page.driver.refresh()
    assert page.field("Time range").get_attribute("value") == "1h"
    page.click("Pause")
    page.click("Go live")
    assert address(page) == {"range": "1h"}


def test_the_address_holds_the_whole_view_and_back_retraces_it(page, daemon, bench):
    daemon.start_task({"when_5xx": True})
    talk(bench)
    page.open(daemon)
    page.fill("Search", "orders")
    open_edge(page)
    page.click("orders.py", page.find("aside"))
    page.click("Focus on neighbours")
    page.see("Showing only orders.py")
    open_edge(page)
    page.click("Pause")
    page.click_sample("GET /pay")
    page.click("Zoom in")
    page.wait("the zoom in the address", lambda: "view" in address(page))
    assert set(address(page)) == {"from", "to", "edge", "sample", "search", "focus", "view"}
    shared, cell = page.driver.current_url, page.find(".comb-frame > g").rect

    page.driver.back()
    page.see("Endpoints")
    page.driver.back()
    page.see("Live ·")
    page.driver.back()
    page.see("PIDs")

    page.open(daemon, "viewer", urlsplit(shared).fragment)
    page.see("exhausted", page.find("pre", "Response body"))
    page.see("Showing only orders.py")
    assert page.field("Search").get_attribute("value") == "orders" and page.driver.current_url == shared
    assert abs(page.find(".comb-frame > g").rect["width"] - cell["width"]) < 2


def test_a_past_range_and_a_task_show_only_their_own_calls(page, daemon, bench):
    client = talk(bench)
    task = daemon.start_task({})
    client.call("/in-task")
    daemon.stop_task(task)
    page.open(daemon, view=f"task={task['id']}")
    open_edge(page)
    assert "GET /in-task" in page.text() and "GET /pay" not in page.text()
    page.click("Leave this task")
    page.see("GET /pay")

    page.open(daemon, view="from=2020-01-01T00:00:00Z&to=2020-01-02T00:00:00Z")
    page.see("Nothing is known of this window")
    page.run("arguments[0].value = '2019-01-01T00:00'", page.field("To"))
    page.click("Apply")
    page.see("must end after it begins")
    page.click("Go live")
    page.see("1 edge, 1 failing")


def test_a_shared_past_range_is_the_same_picture_for_all(page, daemon, bench):
    def assert_same(picture, scale=1):
        for name, figures in page.run(PICTURE).items():
            assert figures == pytest.approx([scale * figure for figure in picture[name]], abs=3), name

    # A live map that has grown by steps has other cells than one that is laid out at once.
    talk(bench)
    page.open(daemon)
    page.see("1 edge")
    bench.server(8001, "stock.py")
    for name, port in [("a.py", 8001), ("b.py", 8001), ("a.py", 8000), ("c.py", 8000)]:
        bench.client(port, name).call()
    page.see("5 edges")
    page.click("Zoom in")
    page.wait("the zoom in the address", lambda: "view" in address(page))
    live = page.run(PICTURE)
    page.click("Pause")
    page.wait("the past range", lambda: re.match(r"\d", page.text(page.find("#window"))))
    page.run("return new Promise((done) => setTimeout(done, 150))")  # fires after the timer that writes the address
    sent, shared, frame = page.run(PICTURE), urlsplit(page.driver.current_url).fragment, page.find(".comb-frame").size
    shrunk = sent["a.py"][2] / live["a.py"][2]  # by the form of the past range
    assert any(sent[name] == pytest.approx([shrunk * figure for figure in live[name]], abs=3) for name in live)

    page.open(daemon, "viewer", shared)
    page.see("5 edges")
    assert_same(sent)
    page.resize(1000, 600)
    page.open(daemon, "viewer", shared)
    page.see("5 edges")
    assert_same(sent, min(page.find(".comb-frame").size[side] / frame[side] for side in frame))
    page.open(daemon, "viewer", re.sub(r"view=.*", "view=0,0,2", shared))
    page.see("5 edges")
    assert page.run(PICTURE)["a.py"][2] == pytest.approx(208, abs=1)


def test_a_filter_says_what_it_hides_and_ends_with_the_keyboard_in_place(page, daemon, bench):
    def assert_all_shown():
        page.see("2 edges, 1 failing")
        assert not address(page) and not page.all(".faded") and not page.field("Search").get_attribute("value")
        assert focused(page).tag_name != "body"

    talk(bench)
    bench.server(8001, "stock.py")
    bench.client(8001, "till.py").call()
    page.open(daemon)
    page.see("2 edges")
    for ending in (["ESCAPE"], ["ENTER", "ESCAPE"]):
        page.press("/", *"stock")
        page.see("Filtered: 1 edge, none failing")
        page.see("The filter hides 1 edge, 1 failing.")
        page.press(*ending)
        assert_all_shown()
        page.run("document.activeElement.blur()")
    page.fill("Search", "nothing")
    page.button("Show all").send_keys("\n")
    assert_all_shown()
    assert "row" in focused(page).get_attribute("class")

    page.fill("Search", "stock")
    page.click(re.compile("^stock.py, process"))
    page.click("Focus on neighbours")
    page.click("← All edges")
    page.button("Show all", page.find("#banners")).send_keys("\n")
    assert_all_shown()


def test_time_that_was_not_watched_is_hatched_and_named(page, daemon, bench):
    bench.server(8000)
    bench.client(8000).call()
    daemon.topology()
    daemon.stop()
    down = (int(time.time()) + 1) * 1000
    wait_until("a whole second of downtime", lambda: time.time() * 1000 > down + 1000)
    daemon.start()
    daemon.topology()
    future = down + 86_400_000
    for window in (f"from={down}&to={down + 1000}", f"from={future}&to={future + 1000}"):
        page.open(daemon, view=window)
        page.see("Nothing is known of this window", page.find(".hatched"))
        page.see("Not watched", page.find("aside"))
        assert daemon.api(f"/topology?{window}")["edges"] == []
    page.open(daemon, view=f"from={down - 60_000}&to={down + 1000}")
    page.see("of this window was not watched")
    page.see("1 edge, no failure in the")
    assert "none failing" not in page.text()


def test_a_replayed_file_is_not_live(page, binary, tmp_path):
    (tmp_path / "calls.pcap").write_bytes(capture([("/a", 200), ("/b", 503)], spacing=600))
    command = [binary, "serve", "-r", "calls.pcap", "--listen", "127.0.0.1:0", "--data", "data"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as served:
        try:
            url = re.search(r"listening on (\S+)", served.stderr.readline())[1]
            url += f"/#token={(tmp_path / 'data/viewer.token').read_text().strip()}"
            page.visit(url)
            page.see("Capture file ·")
            assert page.run("return arguments[0].selectedOptions[0].text", page.field("Time range")) == "Whole file"
            assert "Live" not in page.text() and "Pause" not in page.text()
            page.visit(f"{url}&from=1700000100000&to=1700000200000")
            page.click("Whole file")
            page.see("1 edge, 1 failing")
            page.visit("about:blank")
        finally:
            served.terminate()


def test_the_page_fits_a_laptop_a_phone_and_a_zoom_of_200_percent(page, daemon, bench):
    talk(bench)
    page.resize(1280, 720)
    page.open(daemon, view="from=2020-01-01T00:00:00Z")
    page.wait("both dates", lambda: len(re.findall(r"\d{4}-\d\d-\d\d", page.text(page.find("#window")))) == 2)
    assert page.find("#bar").size["height"] < 2 * page.button("Sign out").size["height"]
    for size in [(375, 667), (683, 384)]:
        page.resize(*size)
        page.open(daemon)
        open_edge(page)
        assert page.find(".comb-frame").size["height"] >= 240
        assert page.run("return arguments[0].scrollHeight == arguments[0].clientHeight", page.find("#panel"))
        for tab in ("Map", "Traces", "Profiles", "Policies"):
            page.click(tab)
            assert page.run("return document.documentElement.scrollWidth") <= size[0], tab


def test_a_refresh_keeps_focus_scroll_and_selected_text(page, daemon, bench):
    daemon.start_task({"when_5xx": True})
    client = talk(bench)
    page.open(daemon)
    open_edge(page)
    row = page.sample("GET /pay")
    top = page.run("""arguments[0].focus();
        const panel = document.getElementById('panel');
        panel.scrollTop = 120;
        getSelection().selectAllChildren(panel.querySelector('.tiles dd'));
        return panel.scrollTop""", row)
    client.call("/pay?status=500", times=20)
    page.button("Show the newest")
    page.wait("the new errors", lambda: page.all(".tiles dd")[2].text == "23")
    assert page.driver.switch_to.active_element == row and top == 120
    assert page.run("return [document.getElementById('panel').scrollTop, String(getSelection())]") == [top, "3"]
    page.click("Show the newest")
    page.see("status=500")
    page.click("Show older")
    page.wait("every sample", lambda: len(page.all(".samples li")) == 23)


def test_losses_and_a_lost_daemon_show_as_banners(page, daemon, bench):
    page.allow("ERR_CONNECTION|ERR_EMPTY_RESPONSE|status of 503")
    talk(bench).call(headers={"X-Long": "x" * 70000})
    page.open(daemon)
    page.see("so calls may be missing (limit http_head_bytes, hit", page.find("#banners [role=alert]"))
    daemon.stop()
    page.see("The daemon can't be reached")
    assert "1 edge" in page.text() and "Live" not in page.text()


def test_the_theme_follows_the_system_until_it_is_toggled(page, daemon):
    def is_dark():
        return int(page.run("return getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")) < 128

    page.open(daemon)
    assert not is_dark()
    page.prefer("dark")
    page.wait("the dark theme", is_dark)
    page.click("Light theme")
    page.driver.refresh()
    page.button("Dark theme")
    assert not is_dark()
