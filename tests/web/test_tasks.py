"""The task list and the New Task dialog."""
import time
from datetime import datetime

AWAY = "ERR_CONNECTION|ERR_EMPTY_RESPONSE|status of 503"


def new_task(page, daemon, role="operator"):
    page.open(daemon, role)
    page.click("New Task")
    return page.find("dialog", "New Task")


def refused(page, reason):
    """Waits until Create is disabled, with `reason` in its description, which is in sight."""
    create = page.button("Create")
    page.see(reason, page.find("#" + create.get_attribute("aria-describedby")))
    assert not create.is_enabled()


def marked(page, selector="[aria-invalid=true]"):
    return page.all(selector, page.find("dialog", "New Task"))


def cards(page):
    return [page.text(title) for title in page.all(".task-card h3")]


def card_of(page, name):
    return page.wait(f"the card of {name}", lambda: next(
        (card for card in page.all(".task-card") if card.text.startswith(name)), None))


def buttons(page, within):
    return [button.text for button in page.all("button", within)]


def start_again(daemon):
    """On the port that the page knows."""
    daemon.arguments[daemon.arguments.index("--listen") + 1] = f"127.0.0.1:{daemon.port}"
    daemon.start()


def asks_before_unloading(page):
    """The driver answers the browser's own question unseen."""
    return page.run("return !dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_task_is_created_samples_stops_and_opens(page, daemon, bench):
    bench.server(8000, "orders.py")
    client = bench.client(8000)
    dialog = new_task(page, daemon)
    page.see("No tasks yet")
    page.fill("Name", "<b>checkout</b>", dialog)
    page.fill("Process", "orders.py", dialog)
    page.click("Add rule")
    rule = page.find("fieldset", "Rule 2")
    page.fill("URI pattern", "^/cart", rule)
    for box in ("Failed calls", "HTTP 4xx", "Keep request"):
        page.field(box, rule).click()
    page.fill("Minimum duration", "20 s", rule)
    page.fill("Response size", "5", rule)
    page.click("Create")

    card = page.find(".task-card")
    for text in ("<b>checkout</b>", "running", "Other URIs: failed calls", "^/cart: HTTP 4xx or at least 20s"):
        page.see(text, card)
    assert "until stopped" not in card.text and not page.all("dialog") and "No tasks yet" not in page.text()
    [task] = daemon.api("/tasks")["tasks"]
    assert (task["service"], task["duration_ms"]) == ("orders.py", 600_000)
    for uri in ("/cart?status=404&text=abcdefgh", "/cart?status=500", "/pay?status=404", "/pay?status=500"):
        client.call(uri)

    page.click("Stop", card)
    page.see("done", page.find(".task-list"))
    assert page.run("return document.activeElement.textContent") == "Open"
    kept = {sample["uri"]: (sample["request"] is not None, sample["response"]["body"])
            for sample in daemon.samples(f"task={task['id']}")}
    assert kept == {"/cart?status=404&text=abcdefgh": (False, "abcde"), "/pay?status=500": (True, "xx")}
    page.click("Open")
    page.wait("the task in the address", lambda: f"task={task['id']}" in page.driver.current_url)


def test_create_says_why_it_is_disabled(page, daemon):
    page.allow("dry_run=true .* status of 40[09]")
    dialog = new_task(page, daemon)
    for field, bad, reason, good in [
        ("URI pattern", "(<b>", "URI pattern: bad regex '(<b>'", "(?i)^/a++"),  # the browser's dialect refuses both
        ("Process", "4194304", "No such process: pid 4194304 is not running", ""),
        ("Minimum duration", "soon", "Minimum duration must", "250"),
        ("Response size", "1GiB", "Response size must", "1 KiB"),
        ("Duration", "10", "Give the duration a unit", ""),
    ]:
        page.fill(field, bad, dialog)
        refused(page, reason)
        assert marked(page) == [page.field(field, dialog)]
        page.fill(field, good, dialog)
        page.wait("Create to be enabled", page.button("Create").is_enabled)
    page.click("Add rule")
    page.click("Add rule")
    refused(page, "Rules 2 and 3 have no URI pattern")
    page.click("Remove rule 2")
    page.wait("Create to be enabled", page.button("Create").is_enabled)

    for number in (3, 4):
        page.click("Add rule")
        page.fill("URI pattern", f"^/{number}", page.find("fieldset", f"Rule {number}"))
    size = page.field("Request size", page.find("fieldset", "Rule 3"))
    plain = size.value_of_css_property("border-color")
    size.send_keys("big")
    refused(page, "Rule 3: Request size must")
    assert marked(page) == [size] and size.value_of_css_property("border-color") != plain
    page.click("Remove rule 1")
    refused(page, "Rule 2: Request size must")
    page.click("Remove rule 2")
    page.wait("Create to be enabled", page.button("Create").is_enabled)
    assert not marked(page) and daemon.api("/tasks")["tasks"] == []

    for _ in range(16):
        daemon.start_task()
    refused(page, "16 NETWORK tasks are running or scheduled, which is the limit")


def test_what_may_never_match_gets_a_warning_and_can_be_created(page, daemon, bench):
    name = f"late-{daemon.port}.py"
    server = bench.server(8000, name)
    dialog = new_task(page, daemon)
    page.fill("Process", name, dialog)
    page.fill("URI pattern", "^/pay ", dialog)
    page.see("Rule 1: URI pattern ends with a space", dialog)
    assert "No process" not in dialog.text
    server.kill()
    server.wait()
    page.see(f"No process named '{name}' is running", dialog)
    assert marked(page, ".task-doubt") == [page.field("Process"), page.field("URI pattern")] and not marked(page)
    page.click("Create")
    page.see("running", page.find(".task-card"))


def test_a_start_goes_by_the_daemons_clock(page, daemon):
    def choose(seconds):
        page.run("arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input', {bubbles: true}))",
                 start, datetime.fromtimestamp(time.time() + seconds).isoformat(timespec="minutes"))

    page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                {"source": "const now = Date.now; Date.now = () => now() - 3 * 86400000"})
    before = time.time()
    new_task(page, daemon)
    page.field("Start later").click()
    start = page.field("Start time")
    assert before + 230 < datetime.fromisoformat(start.get_attribute("value")).timestamp() < time.time() + 310
    choose(-120)
    refused(page, "The start time has passed")
    assert marked(page) == [start]
    choose(3600)
    page.click("Create")
    page.see("scheduled", page.find(".task-card"))


def test_a_draft_is_not_lost_unasked(page, daemon):
    page.allow(AWAY + "|status of 401")
    new_task(page, daemon)
    assert not asks_before_unloading(page)
    page.press("ESCAPE")
    page.wait("the untouched dialog to close", lambda: not page.all("dialog"))

    page.click("New Task")
    page.fill("Name", "typed")
    assert asks_before_unloading(page)
    for has_focus in (True, True, False, False, False):  # a browser lets `cancel` be refused only once in a row
        if not has_focus:
            page.run("document.activeElement.blur()")
        page.press("ESCAPE")
        page.find("dialog", "Discard your changes?")
        page.press("ESCAPE")
        page.wait("only the draft", lambda: [each.accessible_name for each in page.all("dialog")] == ["New Task"])

    daemon.stop()
    (daemon.data / "operator.token").unlink()
    start_again(daemon)
    page.see("What you were editing is kept")
    assert asks_before_unloading(page)
    page.fill("Token", daemon.token())
    page.click("Sign in")
    page.click("Create")
    card_of(page, "typed")

    page.click("New Task")
    page.fill("Name", "unwanted")
    page.click("Cancel")
    page.click("Discard")
    page.wait("the dialog to close", lambda: not page.all("dialog"))
    assert not asks_before_unloading(page)


def test_create_after_a_lost_answer_makes_one_task(page, daemon):
    def create_and_lose(name):
        page.fill("Name", name)
        page.run("window.losing = true")
        page.click("Create")
        page.wait("the answer to be lost", lambda: not page.run("return losing"))
        page.see("may have been created")

    for _ in range(13):  # the last retry comes at the limit
        daemon.start_task()
    new_task(page, daemon)
    page.run("""const send = fetch;
        window.fetch = async (url, options) => {
          const response = await send(url, options);
          if (response.status !== 201 || !window.losing) return response;
          window.losing = false;
          throw new TypeError('lost');
        }""")
    for name in ("first", "first", "second", "third"):
        create_and_lose(name)
    page.click("Create")
    page.wait("the dialog to close", lambda: not page.all("dialog"))
    assert [task["name"] for task in daemon.api("/tasks")["tasks"] if task["name"]] == ["third", "second", "first"]


def test_stopping_is_told_truly_and_in_place(page, daemon):
    page.allow(AWAY)
    daemon.start_task(name="running")
    later = daemon.start_task(name="later", start="+1h")
    page.open(daemon)
    page.click("Stop", card_of(page, "later"))
    page.see("cancelled at", page.find(".task-list"))

    daemon.stop()
    page.click("Stop", card_of(page, "running"))
    page.wait("the error on its card", lambda: "not stopped: the daemon can't be" in card_of(page, "running").text)
    start_again(daemon)
    page.wait("the errors to clear", lambda: "can't be" not in page.text())
    assert buttons(page, card_of(page, "running")) == ["Stop", "Open"]
    card = card_of(page, "later")
    assert page.find(".badge", within=card).text == "cancelled" and not buttons(page, card)
    page.open(daemon, view=f"task={later['id']}")
    page.see("This task has not run")


def test_running_tasks_come_first_and_an_open_one_can_be_read_and_stopped(page, daemon):
    daemon.start_task({"uri_pattern": "^/pay", "when_5xx": True, "setting": {"max_response_size": "1KiB"}}, name="old")
    daemon.start_task({}, name="later", start="+1h")
    for name in "abcd":
        daemon.stop_task(daemon.start_task({}, name=name))
    page.open(daemon)
    page.wait("the cards in order", lambda: cards(page) == ["old", "later", "d", "c", "b", "a"])
    assert page.run("return arguments[0].getBoundingClientRect().bottom <= innerHeight", card_of(page, "c"))

    page.click("Open", card_of(page, "old"))
    for text in ("old", "running", "^/pay: failed calls · keeps the request and the response (up to 1KiB)"):
        page.see(text, page.find("section", "Opened task"))
    page.resize(375, 667)
    page.click("Stop", page.find("section", "Opened task"))
    page.see("done", page.find("#opened-task"))
    assert buttons(page, page.find("#opened-task")) == ["Leave this task"]


def test_a_viewer_is_told_which_token_it_takes(page, daemon):
    daemon.start_task({"when_5xx": True})
    new_task(page, daemon, "viewer")
    refused(page, "viewer's token")
    page.click("Cancel")
    assert [button.text for button in page.all("button", page.find(".task-card"))] == ["Open"]


def test_a_failed_task_shows_its_cause(page, daemon, bench):
    server = bench.server(8000)
    daemon.start_task(pid=server.pid, start=round(time.time() * 1000) + 3000)
    server.kill()
    server.wait()
    page.open(daemon)
    page.see(f"no such process: pid {server.pid} is not running")
    page.see("failed", page.find(".task-card"))
