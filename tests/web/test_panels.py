"""The side panel on real traffic: edges, charts, samples and nodes."""
import json
import re
import time

import pytest

from sandbox import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
BODY = '{"id":12345678901234567890,"price":1.10,"password":"hunter2","note":"%s"}' % MARKUP


def open_sample(page, daemon, name):
    page.open(daemon)
    page.click(re.compile("→"), page.find("aside"))
    page.click_sample(name)
    page.button("Copy as curl")


def test_three_keys_lead_from_the_failing_edge_to_its_response_body(page, daemon, bench):
    daemon.start_task({"when_5xx": True})
    bench.server(8000, "busy.py")
    bench.server(8001, "broken.py")
    bench.client(8000).call(times=50)
    bench.client(8001).call("/pay?status=503&text=exhausted")
    page.resize(1280, 720)
    page.open(daemon, "viewer")
    page.see("2 edges, 1 failing")
    page.find("aside li button").send_keys("\n")
    page.wait("the focus on a sample", lambda: "GET /pay" in page.driver.switch_to.active_element.text)
    for title in ("Call rate", "Errors", "Latency", "Bytes"):
        page.find("svg", f"{title} over the window")
    assert page.driver.switch_to.active_element.rect["y"] < 690
    page.press("ENTER")
    body = page.find("pre", "Response body")
    assert body.text == "exhausted" and body.rect["y"] < 360
    assert page.run("const all = document.documentElement; return [all.scrollWidth, all.scrollHeight]") == [1280, 720]

    page.press("ESCAPE")
    page.find("[role=group]", "Charts").send_keys("")
    page.press("ARROW_LEFT")
    page.wait("a reading of one step", lambda: re.search(r"over \d+ s", page.text()))
    page.press("ESCAPE", "/", "b", "u")
    page.see("1 edge, none failing")
    page.press("ENTER")
    assert "busy.py" in page.driver.switch_to.active_element.text

    page.find("#map [role=button]", re.compile("→ broken")).send_keys("\n")
    page.wait("the focus to leave the map", lambda: "GET /pay" in page.driver.switch_to.active_element.text)
    page.press("ESCAPE")
    page.see("Edges")


def test_an_endpoint_opens_its_own_charts(page, daemon, bench):
    bench.server(8000)
    client = bench.client(8000)
    client.call("/fine", times=5)
    client.call("/pay?status=503")
    page.open(daemon)
    page.click(re.compile("→"), page.find("aside"))
    for endpoint, fails in [("GET /pay", True), ("GET /fine", False)]:
        page.click(endpoint)
        charts = page.find("[role=group]", f"Charts of {endpoint}")
        assert ("errors 0/s" not in page.text(charts)) == fails and "Bytes" not in page.text(charts)
    page.driver.refresh()
    page.find("[role=group]", "Charts of GET /fine")
    page.press("ESCAPE")
    page.see("1 edge")
    assert "endpoint" not in page.driver.current_url


def test_markup_stays_text_and_a_body_is_indented_and_marked(page, daemon, bench):
    daemon.start_task({"setting": {"max_response_size": 5}})
    bench.server(8000, f"{MARKUP}.py")
    bench.client(8000).call("/<b>path?text=abcdefgh", "POST", BODY, {"X-Note": MARKUP, "Cookie": "a=b"})
    open_sample(page, daemon, "POST /<b>path")
    request = page.find("pre", "Request body")
    assert request.text.splitlines() == ["{", '  "id": 12345678901234567890,', '  "price": 1.10,',
                                         '  "password": "REDACTED",', f'  "note": "{MARKUP}"', "}"]
    assert [mark.text for mark in page.all("aside mark")] == ["REDACTED"] * 2
    page.see("Truncated: the body is cut after 5 B")
    assert not page.all("img, b")
    page.press("ESCAPE")
    page.see("Endpoints")
    page.click(f"{MARKUP}.py", page.find("aside"))
    page.see("Called by")
    assert page.find("aside h2").text == f"{MARKUP}.py" and not page.all("img, b")


def test_a_sample_is_copied_with_no_clipboard_api_and_downloaded(page, daemon, bench):
    daemon.start_task({})
    bench.server(8000)
    client = bench.client(8000)
    client.call("/binary", "PUT", "\0\1\2")
    client.call("/upload?text=%00%01%02", "PUT", "@it's")
    open_sample(page, daemon, "PUT /binary")
    page.see("Binary body of 3 B")
    open_sample(page, daemon, "PUT /upload")
    page.see(r"\u0000\u0001\u0002")
    page.run("""Object.defineProperty(navigator, 'clipboard', {value: undefined});
        document.addEventListener('copy', () => { window.copied = String(getSelection()); })""")
    page.click("Copy as curl")
    page.see("Copied.")
    copied = page.run("return window.copied")
    assert "-X 'PUT' 'http://test/upload?text=%00%01%02'" in copied and copied.endswith("--data-raw '@it'\\''s'")

    page.click("Download HAR")
    har = page.wait("the download", lambda: next(page.downloads.glob("*.har"), None))
    [entry] = json.loads(har.read_text())["log"]["entries"]
    assert entry["request"]["postData"]["text"] == "@it's"


def test_an_edge_with_no_samples_says_why_and_starts_sampling(page, daemon, bench):
    bench.server(8000)
    client = bench.client(8000)
    client.call("/before?status=500")
    for role, step in [("viewer", "sign in with operator.token"), ("operator", "Sample errors for 10 minutes")]:
        page.open(daemon, role)
        page.click(re.compile("→"), page.find("aside"))
        page.see("no task is running")
        page.see(step)
    page.click("Sample errors for 10 minutes")
    page.see("Sampling has started")
    client.call("/after?status=500")
    page.sample("GET /after")


def test_time_that_was_not_watched_is_not_called_healthy(page, daemon, bench):
    bench.server(8000)
    client = bench.client(8000)
    client.call()
    daemon.topology()
    daemon.stop()
    down = (int(time.time()) + 1) * 1000
    wait_until("two whole seconds of downtime", lambda: time.time() * 1000 > down + 2000)
    daemon.start()
    client.call()
    page.open(daemon, view=f"from={down}&to={down + 2000}")
    page.see("This window was not watched")
    assert "none failing" not in page.text().lower()
    daemon.topology()
    page.open(daemon)
    page.see("s of this window was not watched")
    page.see("1 edge, no failure in the")
    page.click(re.compile("→"), page.find("aside"))
    page.see("Hatched time was not watched")
    chart = page.find("svg", "Call rate over the window")
    assert len(page.all(".unwatched:not(.partly)", chart)) >= 2
    assert page.run("""const line = arguments[0].querySelector('path');
        const points = [...line.getAttribute('d').matchAll(/[ML]([\\d.]+)/g)].map((found) => Number(found[1]));
        return [...arguments[0].querySelectorAll('.unwatched:not(.partly)')].map((hatch) => hatch.getBBox())
            .every(({x, width}) => !points.some((at) => at >= x && at <= x + width))
            && line.getAttribute('d').split('M').length > 2""", chart)


@pytest.mark.parametrize("height", [400, 480], ids=["the page scrolls", "the panel scrolls"])
def test_a_panel_opens_at_its_top_and_names_its_peaks(page, daemon, bench, height):
    bench.server(8000)
    for number in range(10):
        bench.client(8000, f"client{number}.py").call()
    page.resize(1280, height)
    page.open(daemon)
    page.see("10 edges")
    panel = page.find("#panel")

    def is_at_top():
        return page.run("return !arguments[0].scrollTop && arguments[0].getBoundingClientRect().top > -1", panel)

    def click_last_row():
        row = page.all(".row", panel)[-1]
        page.run("arguments[0].scrollIntoView()", row)
        assert not is_at_top()
        row.click()

    click_last_row()
    page.find("svg", "Latency over the window")
    assert is_at_top()
    assert page.text(page.find("[data-key=Latency] .readout")).split()[:2] == ["Peaks:", "p50"]
    page.click("server.py", panel)
    page.see("Called by")
    click_last_row()
    page.see("Endpoints")
    page.run("arguments[0].lastElementChild.scrollIntoView()", panel)
    page.driver.back()
    page.see("Called by")
    assert panel.get_property("scrollTop") == 0  # the browser puts the page itself back where it was


def test_one_way_messages_are_not_called_idle_and_fit_a_phone(page, daemon, bench):
    bench.server(11211, mode="raw")
    bench.sandbox.run("python3", "-c", "import socket; socket.create_connection(('127.0.0.1', 11211))"
                      r".sendall(b'set a 0 0 1 noreply\r\nx\r\n' * 3)")
    page.resize(375, 700)
    page.open(daemon)
    page.see("3 one-way", page.find("#panel"))
    page.click(re.compile("→"), page.find("aside"))
    page.see("Its messages are one-way")
    page.find("svg", "One-way messages over the window")
    panel = page.find("#panel")
    assert panel.get_property("scrollWidth") == panel.get_property("clientWidth")
