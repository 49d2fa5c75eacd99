"""The task list and the New Task dialog."""
import time


def new_task(page, daemon, role="operator"):
    page.open(daemon, role)
    page.click("New Task")
    return page.find("dialog", "New Task")


def refused(page, reason):
    """Waits until Create is disabled, with `reason` in its description, which is in sight."""
    create = page.button("Create")
    page.see(reason, page.find("#" + create.get_attribute("aria-describedby")))
    assert not create.is_enabled()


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
    for box in ("5xx", "4xx", "Keep request"):
        page.field(box, rule).click()
    page.fill("Minimum duration", "20 s", rule)
    page.fill("Response size", "5", rule)
    page.click("Create")

    card = page.find(".task-card")
    for text in ("<b>checkout</b>", "running", "Other URIs: 5xx", "^/cart: 4xx or at least 20s"):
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
    page.allow("dry_run=true .* status of 400")
    dialog = new_task(page, daemon)
    for field, bad, reason, good in [
        ("URI pattern", "(<b>", "URI pattern: bad regex '(<b>'", "(?i)^/a++"),  # the browser's dialect refuses both
        ("Process", "nobody.py", "No such process: none is named 'nobody.py'", ""),
        ("Minimum duration", "soon", "Minimum duration must", "250"),
        ("Response size", "1GiB", "Response size must", "1 KiB"),
        ("Duration", "10", "Give the duration a unit", ""),
    ]:
        page.fill(field, bad, dialog)
        refused(page, reason)
        page.fill(field, good, dialog)
        page.wait("Create to be enabled", page.button("Create").is_enabled)
    page.click("Add rule")
    page.click("Add rule")
    refused(page, "Rules 2 and 3 have no URI pattern")
    page.click("Remove rule 2")
    page.wait("Create to be enabled", page.button("Create").is_enabled)
    page.press("ESCAPE")
    page.wait("the dialog to close", lambda: not page.all("dialog"))
    assert daemon.api("/tasks")["tasks"] == []


def test_a_process_that_starts_later_lifts_the_refusal(page, daemon, bench):
    page.allow("dry_run=true .* status of 400")
    name = f"late-{daemon.port}.py"
    page.fill("Process", name, new_task(page, daemon))
    refused(page, "No such process")
    bench.server(8000, name)
    page.field("Start later").click()
    page.click("Create")
    page.see("scheduled", page.find(".task-card"))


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
