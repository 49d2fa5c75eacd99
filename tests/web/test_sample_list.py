"""An edge's list of samples: it follows, filters by the call, lists a call once, and outlasts the daemon's absence."""
import re

from .browser import webdriver

# Answers to requests whose address has `window.late` in it wait for `window.release()`.
DELAY_ANSWERS = """
    const [fetchNow, held] = [window.fetch, []];
    window.held = held;
    window.release = () => { window.late = null; held.splice(0).forEach((go) => go()); };
    window.fetch = async (url, options) => {
        const isLate = window.late && String(url).includes(window.late);
        const response = await fetchNow(url, options);
        if (isLate && window.late) await new Promise((go) => held.push(go));
        return response;
    };"""
# Notes each pair of a chip and a listed call that is ever drawn.
WATCH_LIST = """
    const panel = document.getElementById('panel');
    window.drawn = new Set();
    new MutationObserver(() => panel.querySelectorAll('.samples code').forEach((call) => window.drawn.add(
        `${panel.querySelector('.chip[aria-pressed=true]').textContent} ${call.textContent.match(/[/]\\w+/)}`,
    ))).observe(panel, {subtree: true, childList: true, attributes: true, characterData: true});"""


def open_edge(page, daemon):
    page.open(daemon)
    page.click(re.compile("→"), page.find("aside"))


def listed(page):
    return page.run("return [...document.querySelectorAll('.samples code')].map((call) => call.textContent)")


def see_paths(page, *paths):
    page.wait(f"the samples {paths}", lambda: [re.search(r"/[^?]*", call)[0] for call in listed(page)] == list(paths))


def show_older(page):
    page.click("Show older", page.find("[data-key=pages]"))


def point_at(page, selector):
    webdriver.ActionChains(page.driver, duration=0).move_to_element(page.find(selector)).perform()


def test_the_list_follows_unless_the_reader_is_in_it(page, serve, bench):
    daemon = serve("--uri", "^/")
    bench.server(8000)
    client = bench.client(8000)
    client.call("/first/{n}", times=12)
    open_edge(page, daemon)
    page.sample("GET /first")
    client.call("/clicked")
    page.sample("GET /clicked")

    panel = "document.getElementById('panel')"
    page.resize(1366, 480)
    for name, enter, leave in [
        ("scrolled", lambda: page.run(f"{panel}.scrollTop = 1e6"), lambda: page.run(f"{panel}.scrollTop = 0")),
        ("selected", lambda: page.run("getSelection().selectAllChildren(document.querySelector('.samples code'))"),
         lambda: page.run("getSelection().empty()") or page.resize(1366, 1000)),
        ("pointed", lambda: point_at(page, ".samples li"), lambda: point_at(page, "h1")),
        ("focused", lambda: page.run("document.querySelector('.samples button').focus()"),
         lambda: page.button("Show the newest").send_keys("\n")),
    ]:
        before = listed(page)
        enter()
        client.call(f"/{name}")
        page.see("There are newer samples")
        assert listed(page) == before
        leave()
        page.sample(f"GET /{name}")
        assert "newer samples" not in page.text()
    assert "GET /focused" in page.driver.switch_to.active_element.text

    show_older(page)
    page.wait("every sample", lambda: len(listed(page)) == 17)
    point_at(page, "h1")
    client.call("/paged")
    page.click("Show the newest")
    page.sample("GET /paged")


def test_the_chip_and_the_list_always_agree(page, serve, bench):
    daemon = serve("--5xx", "--min-duration", "1s")
    bench.server(8000)
    client = bench.client(8000)
    client.call("/failed?status=503", times=10)
    client.call("/slow?delay=1000")
    open_edge(page, daemon)
    page.sample("GET /slow")
    # On a busy machine a failed call may be slow too.
    also_slow = {"slow /failed"} if sum(each["duration_ms"] >= 250 for each in daemon.samples()) > 1 else set()
    page.run(DELAY_ANSWERS + WATCH_LIST)

    def shows(chip, path):
        page.wait(f"{path} under {chip}", lambda: page.find(".chip[aria-pressed=true]").text == chip
                  and path in "".join(listed(page)[:1]))

    for chip, path in [("slow", "/slow"), ("5xx", "/failed")]:
        page.click(chip)
        shows(chip, path)
    page.click_sample("GET /failed")
    page.button("Copy as curl")
    page.driver.back()
    shows("5xx", "/failed")
    page.run("document.querySelector('.samples button').focus()")
    page.driver.back()
    shows("slow", "/slow")

    for late, clicks in [("kind=5xx", ["5xx"]), ("cursor=", ["5xx", "Show older"])]:
        page.run("window.late = arguments[0]", late)
        for name in clicks:
            page.click(name)
        page.wait("an answer that is held", lambda: page.run("return window.held.length"))
        page.click("slow")
        shows("slow", "/slow")
        page.run("window.release()")
        calls = page.find(".tiles dd").text
        client.call()
        page.wait("a refresh", lambda calls=calls: page.find(".tiles dd").text != calls)
    drawn = {pair for pair in page.run("return [...window.drawn]") if not pair.startswith("any")}
    assert drawn - also_slow == {"slow /slow", "5xx /failed"}


def test_filters_go_by_the_call_and_thinning_is_no_loss(page, daemon, bench):
    bench.server(8000)
    client = bench.client(8000)
    client.call()
    open_edge(page, daemon)
    page.click("Sample calls for 1 minute")
    page.wait("the task", lambda: [task for task in daemon.api("/tasks")["tasks"] if task["state"] == "running"])
    for uri in ("/failed?status=503", "/missing?status=404", "/slow?delay=300"):
        client.call(uri)
    client.call("/many", times=200)
    page.see("Samples were thinned", page.find("#panel"))
    assert not page.all("#banners [role=alert]")
    for chip, path in [("5xx", "/failed"), ("4xx", "/missing")]:
        page.click(chip)
        see_paths(page, path)
    page.click("slow")
    page.sample("GET /slow")
    assert daemon.samples("reason=5xx") == [] and [each["reason"] for each in daemon.samples("kind=5xx")] == ["uri"]
    assert "'kind' must be" in daemon.api("/samples?kind=uri", status=400)["error"]


def test_a_call_that_several_kept_is_listed_once(page, serve, bench):
    daemon = serve("--5xx")
    tasks = [daemon.start_task({"setting": {"metadata_only": True}}), daemon.start_task({"when_5xx": True})]
    bench.server(8000)
    bench.client(8000).call("/{n}?status=503&text=exhausted", times=11)
    page.wait("three copies of each call", lambda: len(daemon.samples()) == 33)
    paths = [each["uri"] for each in daemon.samples(f"task={tasks[0]['id']}")]
    open_edge(page, daemon)
    show_older(page)
    see_paths(page, *paths)
    page.click_sample(f"GET {paths[0]}")
    assert page.find("pre", "Response body").text == "exhausted"
    for task in tasks:
        page.open(daemon, view=f"task={task['id']}")
        page.click(re.compile("→"), page.find("aside"))
        show_older(page)
        see_paths(page, *paths)


def test_errors_show_in_place_and_clear_once_the_daemon_is_back(page, serve, bench):
    page.allow("ERR_CONNECTION|ERR_EMPTY_RESPONSE|status of 503")
    daemon = serve("--5xx")
    daemon.arguments[2] = f"127.0.0.1:{daemon.port}"
    bench.server(8000)
    bench.client(8000).call("/pay?status=503&text=exhausted", times=9)
    page.wait("the samples", lambda: len(daemon.samples()) == 9)
    unlisted = daemon.samples()[-1]["id"]
    open_edge(page, daemon)
    page.sample("GET /pay")

    def while_away(*steps):
        daemon.stop()
        for step, error in steps:
            step()
            page.see(f"{error}: the daemon can't be reached", page.find("#panel"))
        daemon.start()
        page.wait("the errors to clear", lambda: "can't be reached" not in page.text())

    while_away((lambda: show_older(page), "That failed"))
    while_away((lambda: page.click("5xx"), "The samples could not be read"),
               (lambda: page.click("GET /pay", page.find(".figures")), "Its charts could not be read"))
    page.find("[role=group]", "Charts of GET /pay")
    page.sample("GET /pay")
    while_away((lambda: page.run("location.hash += arguments[0]", f"&sample={unlisted}"), "It could not be read"))
    assert page.find("pre", "Response body").text == "exhausted"
    while_away((lambda: page.click("Download HAR"), "The HAR could not be downloaded"))
