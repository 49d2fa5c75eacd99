"""The page's shell: signing in, the address, time ranges, banners, themes and live refreshes."""
import re
from urllib.parse import parse_qsl, urlsplit

EDGE = re.compile(r"client\.py → orders\.py")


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


def test_a_missing_or_wrong_token_gets_the_form_and_a_right_one_leaves_no_trace(page, daemon):
    page.allow("status of 40[13]")
    page.visit(f"http://127.0.0.1:{daemon.port}/")
    for token, answer in [("wrong-but-long-enough", "not valid"), (daemon.token("metrics"), "only read metrics"),
                          (daemon.token("viewer"), "No traffic in this window")]:
        page.fill("Token", token)
        page.press("ENTER")
        page.see(answer)
    page.click("Sign out")
    page.button("Sign in")

    page.open(daemon, view="range=1h")
    page.see("talkmap doctor")
    assert address(page) == {"range": "1h"} and daemon.token() not in page.driver.page_source
    page.driver.refresh()
    assert page.field("Time range").get_attribute("value") == "1h"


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
