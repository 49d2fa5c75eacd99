"""The policy list and editor."""
import copy
import json
import re
from urllib.parse import quote

from sandbox import wait_until

FIGURES = {"threshold": 20, "period": 30, "count": 5}
FILTERED = {"duration": "90s", "silence": "2h", "policy": [
    {"type": "NETWORK", "checkers": [
        {"type": "HTTP_AVG_RESPONSE_TIME", **FIGURES, "uriList": ["/cart", "/<b>a,b"]},
        {"type": "HTTP_ERROR_RATE", **FIGURES, "uriRegex": "(?x) ^/pay\n"}]},  # an input can't hold the line break
    {"type": "ON_CPU", "checkers": [{"type": "PROCESS_THREAD_COUNT", **FIGURES}]}]}
LIST = "average response time on “/cart”, “/<b>a,b”"
REGEX = "HTTP error rate on URIs matching “(?x) ^/pay"
EAGER = {"duration": "1s", "silence": "1h", "policy": [
    {"type": "NETWORK", "checkers": [{"type": "PROCESS_THREAD_COUNT", "threshold": 1, "period": 1, "count": 1}]}]}
AWAY = "ERR_CONNECTION|ERR_EMPTY_RESPONSE|status of 503"
HOSTILE = "a/<img src=x onerror=alert(1)>?#%2F.py"


def put(daemon, service, policy):
    return daemon.api(f"/policies/{quote(service, safe='')}", "PUT", policy)


def stored(daemon):
    return {policy["service"]: {key: policy[key] for key in FILTERED} for policy in daemon.api("/policies")["policies"]}


def edit(page, daemon, button, role="operator"):
    page.open(daemon, role, "page=policies")
    page.click(button)
    return page.find("dialog")


def choose(page, name, label, within=None):
    page.field(name, within).find_element("xpath", f"option[.='{label}']").click()


def checker(page, name):
    return page.find("[role=group]", name)


def refused(page, reason):
    """Waits until Save is disabled, with `reason` in its description, which is in sight."""
    save = page.button("Save")
    page.see(reason, page.find("#" + save.get_attribute("aria-describedby")))
    assert not save.is_enabled()


def answer(page, button, *texts):
    """Answers the warning, which must hold `texts`, and returns all that it said."""
    warning = page.find("[role=alertdialog]")
    said = page.text(warning)
    assert all(text in said for text in texts), said
    assert page.run("return document.activeElement.textContent") == "Cancel"
    page.click(button, warning)
    page.wait("the warning to go", lambda: page.run("return !document.querySelector('[role=alertdialog]')"))
    return said


def closed(page):
    page.wait("the dialog to close", lambda: not page.all("dialog"))


def start_again(daemon):
    """On the same port, where the page looks for it."""
    daemon.arguments[daemon.arguments.index("--listen") + 1] = f"127.0.0.1:{daemon.port}"
    daemon.start()


def asks_before_leaving(page):
    return not page.run("return dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_a_policy_is_written_applied_fires_and_leads_to_its_task(page, daemon, bench):
    server = bench.server(8000, "orders.py")
    client = bench.client(8000)
    client.call("/")
    wait_until("orders.py on the map", lambda: "orders.py" in json.dumps(daemon.api("/topology")))
    page.open(daemon, view="page=policies")
    page.see("Choose New Policy")
    page.wait("the map to load", lambda: "orders.py" in page.run("return document.querySelector('#panel').textContent"))
    page.click("New Policy")
    suggested = page.run("return [...document.activeElement.list.options].map((each) => each.value)")
    assert suggested == ["*", "client.py", "orders.py"]
    refused(page, "Name a service")
    page.press(*"orders.py")
    choose(page, "Target", "Network task")
    choose(page, "Measurement", "HTTP error rate")
    page.fill("Threshold (% of requests)", "50")
    page.fill("Count (seconds)", "1")
    choose(page, "Requests", "URIs matching a regex")
    page.fill("URI regex", "^/pay")
    page.see("Fires when the HTTP error rate on URIs matching “^/pay” reaches 50% in any one second.")
    page.see("Not saved yet")
    page.press("ENTER")
    closed(page)
    assert stored(daemon) == {"orders.py": {"duration": "10m", "silence": "20m", "policy": [
        {"type": "NETWORK", "checkers": [
            {"type": "HTTP_ERROR_RATE", "threshold": 50, "period": 30, "count": 1, "uriRegex": "^/pay"}]}]}}

    card = page.find(".policy-card")
    for text in ("Applied", f"Runs on orders.py (pid {server.pid})", "Not fired yet"):
        page.see(text, card)
    page.click("Edit orders.py")
    page.fill("Silence", "3")
    page.wait("it to fire", lambda: client.call("/pay?status=500") and "Fired once, last at" in page.text(card))
    page.press("h")
    assert page.field("Silence").get_attribute("value") == "3h"
    page.see("Unsaved changes")
    page.press("ESCAPE")
    answer(page, "Discard", "Discard your changes?")
    for text in ("Silent until", "HTTP error rate was 100%", "running"):
        page.see(text, card)
    [task] = daemon.api("/tasks")["tasks"]
    page.click(re.compile("^Task at "), card)
    page.wait("the task in the address", lambda: f"task={task['id']}" in page.driver.current_url)


def test_only_what_is_edited_changes_and_names_stay_text(page, daemon):
    put(daemon, HOSTILE, FILTERED)
    before = stored(daemon)
    dialog = edit(page, daemon, f"Edit {HOSTILE}")
    page.see("Not applied", dialog)
    page.see(daemon.api("/policies")["policies"][0]["reason"][1:], page.find(".policy-card"))
    refused(page, "No changes to save")
    page.fill("Threshold (threads)", "21")
    page.see("Unsaved changes", dialog)
    page.fill("Threshold (threads)", "20")
    refused(page, "No changes to save")
    page.fill("Threshold (threads)", "64")
    page.click("Save")
    closed(page)
    before[HOSTILE]["policy"][1]["checkers"][0]["threshold"] = 64
    assert stored(daemon) == before
    page.see("thread count reaches 64")
    assert page.run("return document.querySelectorAll('#policies :is(img, b)').length") == 0

    page.click(f"Delete {HOSTILE}")
    answer(page, "Cancel", HOSTILE, "2 URI filters", LIST, REGEX)
    assert stored(daemon) == before
    page.click(f"Delete {HOSTILE}")
    answer(page, "Delete")
    page.see("No policies yet")
    assert stored(daemon) == {} and page.run("return document.activeElement.textContent") == "New Policy"


def test_each_change_that_erases_a_filter_asks_first(page, daemon):
    put(daemon, "orders.py", FILTERED)
    edit(page, daemon, "Edit orders.py")
    slow, failing = checker(page, "HTTP average response time"), checker(page, "HTTP error rate")
    for change, *lost in [
        (lambda: choose(page, "Requests", "URIs matching a regex", slow), LIST),
        (lambda: choose(page, "Requests", "All URIs", failing), REGEX),
        (lambda: choose(page, "Measurement", "System load", failing), REGEX),
        (lambda: page.click("Remove checker HTTP error rate"), REGEX),
        (lambda: page.click("Remove target", page.find("section", "Network task")), LIST, REGEX),
    ]:
        change()
        answer(page, "Cancel", *lost)
        refused(page, "No changes to save")
    assert page.field("Measurement", failing).get_attribute("value") == "HTTP_ERROR_RATE"

    page.click("Remove target", page.find("section", "On-CPU profile"))  # has no filter
    choose(page, "Measurement", "System load", slow)
    answer(page, "Erase the filter")
    choose(page, "Measurement", "HTTP average response time", failing)  # keeps its filter
    page.see("average response time on URIs matching", failing)
    choose(page, "Requests", "A list of URIs", failing)
    answer(page, "Erase the filter")
    refused(page, "list a URI, or choose All URIs")
    page.fill("URI list, one on each line", "/a\n\n/b\n", failing)
    page.click("Save")
    closed(page)
    [target] = stored(daemon)["orders.py"]["policy"]
    assert target["checkers"] == [
        {"type": "SYSTEM_LOAD", **FIGURES},
        {"type": "HTTP_AVG_RESPONSE_TIME", **FIGURES, "threshold": 500, "uriList": ["/a", "/b"]}]


def test_saving_asks_before_it_replaces_what_the_editor_has_not_shown(page, daemon):
    put(daemon, "*", FILTERED)
    before = stored(daemon)
    edit(page, daemon, "New Policy")
    page.fill("Service", "*")
    page.see("already has a policy")
    page.click("Save")
    answer(page, "Cancel", "Replace the policy for *?", LIST, REGEX)
    assert stored(daemon) == before
    page.click("Cancel")
    answer(page, "Discard")

    page.click("Edit *")
    page.fill("Duration", "5m")
    theirs = copy.deepcopy(FILTERED)
    theirs["policy"][0]["checkers"][1]["uriRegex"] = "^/theirs"
    put(daemon, "*", theirs)
    page.see("changed elsewhere")
    page.click("Save")
    assert LIST not in answer(page, "Replace", "^/theirs")
    closed(page)
    assert stored(daemon) == {"*": before["*"] | {"duration": "5m"}}


def test_save_says_why_it_is_disabled(page, daemon):
    page.allow("dry_run=true .* status of 400")
    put(daemon, "orders.py", FILTERED)
    edit(page, daemon, "Edit orders.py")
    page.fill("Silence", "3h")
    failing = checker(page, "HTTP error rate")
    for field, within, bad, reason, good in [
        ("URI regex", failing, "(<b>", "bad regex '(<b>'", "(?i)^/a++"),  # the browser's dialect refuses both
        ("Threshold (% of requests)", failing, "2.5", "Network task, HTTP error rate: the threshold must be", "100"),
        ("Count (seconds)", failing, "31", "the count can't be above the period", "30"),
        ("Duration", None, "3 fortnights", "Duration", "1 h"),
    ]:
        page.fill(field, bad, within)
        refused(page, reason)
        page.fill(field, good, within)
        page.wait("Save to be enabled", page.button("Save").is_enabled)

    edit(page, daemon, "View orders.py", "viewer")
    refused(page, "viewer's token")
    page.press("ESCAPE")
    closed(page)
    assert [button.text for button in page.all(".policy-card button")] == ["View"]


def test_a_file_policy_grows_to_the_fullest_on_a_laptop(page, serve, bench):
    file = bench.sandbox.folder / "idle.json"
    file.write_text(json.dumps({"service": "idle.py", **FILTERED, "policy": FILTERED["policy"][1:]}))
    daemon = serve("--policy", file)
    dialog = edit(page, daemon, "Edit idle.py")
    page.click("Add target")
    page.see("It comes from a --policy file", dialog)
    for _ in range(3):
        page.button("Add target").send_keys("\n")
    for target in page.all(".policy-target"):
        add = page.button("Add checker", target)
        for _ in range(5):
            add.send_keys("\n")
    assert not re.search("Add (target|checker)", page.text())
    assert page.run("return arguments[0].getBoundingClientRect().bottom <= innerHeight", page.button("Save"))
    page.click("Save")
    closed(page)
    assert [len(target["checkers"]) for target in stored(daemon)["idle.py"]["policy"]] == [6] * 5


def test_a_failed_delete_shows_on_its_card_until_the_daemon_is_back(page, daemon):
    page.allow(AWAY)
    for number in range(9):
        put(daemon, f"shop{number}", FILTERED)
    page.open(daemon, view="page=policies")
    card = page.find(".policy-card", "shop8")
    daemon.stop()
    page.click("Delete shop8")
    page.see("The policy was not deleted: the daemon can't be reached", card)
    page.see("The policies can't be read")
    assert page.text().count("not deleted") == 1
    assert page.run("return arguments[0].getBoundingClientRect().top > 0", page.find(".policy-page > [role=alert]"))
    start_again(daemon)
    page.wait("the errors to go", lambda: "can't be" not in page.text())
    assert "shop8" in stored(daemon)


def test_a_draft_survives_a_reload_and_a_replaced_token(page, daemon):
    page.allow(f"{AWAY}|status of 401")
    put(daemon, "orders.py", FILTERED)
    dialog = edit(page, daemon, "Edit orders.py")
    assert not asks_before_leaving(page)
    page.fill("Silence", "3h")
    assert asks_before_leaving(page)

    daemon.stop()
    (daemon.token_folder / "operator.token").unlink()
    start_again(daemon)
    page.see("What you were editing is kept")
    assert asks_before_leaving(page)
    page.fill("Token", daemon.token())
    page.press("ENTER")
    assert page.field("Silence").get_attribute("value") == "3h"
    put(daemon, "orders.py", FILTERED | {"duration": "5m"})
    page.see("changed elsewhere", dialog)
    page.click("Save")
    answer(page, "Replace")
    closed(page)
    page.see("silence 3h")
    assert not asks_before_leaving(page)


def test_a_policy_lists_only_the_tasks_that_it_fired(page, daemon, bench):
    def listed():
        return page.run("return [...document.querySelectorAll('.policy-card [data-task]')].map((b) => b.dataset.task)")

    def fired(count):
        wait_until("it to fire", lambda: len(daemon.api("/tasks")["tasks"]) == count)
        return daemon.api("/tasks")["tasks"][0]["id"]

    page.allow(AWAY)
    bench.server(8000, "orders.py")
    put(daemon, "orders.py", EAGER)
    first = fired(1)
    page.open(daemon, view="page=policies")
    page.wait("its task", lambda: listed() == [first])
    daemon.api("/policies/orders.py", "DELETE")
    put(daemon, "orders.py", FILTERED)
    page.see("silence 2h")
    assert "Fired" not in page.text() and not listed()

    put(daemon, "orders.py", EAGER)
    second = fired(2)
    page.wait("only its own task", lambda: listed() == [second])
    daemon.stop()
    start_again(daemon)
    put(daemon, "orders.py", EAGER | {"silence": "3h"})
    page.see("silence 3h")
    assert "Fired once" in page.text() and listed() == [second]


def test_what_would_never_match_is_warned_of_and_can_be_saved(page, daemon, bench):
    def warned(text):
        page.see(text, dialog)
        page.wait("Save to be enabled", page.button("Save").is_enabled)

    absent = "no process of this name is running"
    dialog = edit(page, daemon, "New Policy")
    page.fill("Service", "orders.py")
    warned(absent)
    server = bench.server(8000, "orders.py")
    page.wait("the service to be found", lambda: absent not in page.text(dialog))
    server.kill()
    server.wait()
    warned(absent)

    choose(page, "Measurement", "HTTP error rate")
    choose(page, "Requests", "URIs matching a regex")
    for regex in "^/pay ", " ^/cart":
        page.fill("URI regex", regex)
        warned(f"“{regex}” has a space")
    choose(page, "Requests", "A list of URIs")
    answer(page, "Erase the filter")
    page.fill("URI list, one on each line", " /stock \n/pay,/cart")
    warned("“/pay,/cart” is one path")
    page.click("Save")
    closed(page)
    assert stored(daemon)["orders.py"]["policy"][0]["checkers"][0]["uriList"] == ["/stock", "/pay,/cart"]
    page.see("is one path", page.find(".policy-card"))
