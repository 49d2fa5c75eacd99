"""From a failing edge to the call that caused it, and from a slow request to its stacks."""
import re

from live.test_traces import ask, start_chain

HOSTILE = "<img src=x onerror=alert(1)>"


def row(page, text):
    return page.find(".waterfall button", re.compile(re.escape(text)))


def test_a_sample_opens_its_trace_and_a_span_its_bodies(page, serve, bench):
    start_chain(bench)
    daemon = serve("--traces", "--5xx")
    ask(bench, f"status=503&text={HOSTILE.replace(' ', '+')}", last=1)
    page.wait("the trace", lambda: daemon.api("/traces")["traces"])
    page.open(daemon)
    page.see("begins here", page.find(".row"))
    assert "middle.py → backend.py" in page.text(page.find(".row"))
    page.click(re.compile("^curl → middle.py"), page.find("#panel"))
    page.see("1 failure came from a later call")
    page.see("backend.py: GET /out/{id}")
    page.click_sample("GET /in/1")
    page.click("Open trace")
    assert "origin" in page.text(row(page, "GET /out/1"))
    page.see(HOSTILE, page.find("pre"))
    page.see("Certain: one thread served the request")
    row(page, "GET /in/1").click()
    page.wait("the other body", lambda: page.text(page.find("pre")) == "middle")
    page.driver.refresh()
    page.see("None is known: it is a root.")
    assert not page.all("#traces img")


def test_a_trace_task_from_the_form_to_the_flame_graph(page, daemon, bench):
    start_chain(bench)
    page.open(daemon, view="page=traces")
    page.click("New Trace Task")
    page.allow("dry_run.*400")
    page.fill("Process", "middle.py")
    page.fill("Minimum duration", "200ms")
    page.fill("Traces to keep", "0")
    page.see("Traces to keep must be")
    page.fill("Traces to keep", "1")
    page.click("Create")
    page.see("No trace yet")
    page.allow("/profile.*404")  # until the task has stored them
    ask(bench, "spin=200&delay=300", last=1)
    page.click(re.compile(r"^GET /in/\{id\}"))
    page.see("ask_next_tier", page.find(".flames"))
    page.click("Stacks without its calls")
    page.wait("its own stacks", lambda: [box for box in page.all(".flames > div") if "compute_price" in box.text
                                         and box.size["width"] > 0.7 * page.find(".flames").size["width"]])
    page.click("Tree")
    page.see("compute_price", page.find("table.calls"))
    page.click("Bodies")
    page.see("middle", page.find("pre"))


def test_an_inference_is_marked_and_a_missing_trace_is_explained(page, serve, bench):
    start_chain(bench, "loop")
    daemon = serve("--traces", "--5xx")
    ask(bench, "status=503", last=1)
    [listed] = page.wait("the trace", lambda: daemon.api("/traces?limit=1")["traces"])
    page.open(daemon, "viewer", f"page=traces&trace={listed['trace_id']}")
    assert "inferred" in page.text(row(page, "GET /out/1"))
    page.resize(1366, 100)  # too low for its two calls
    page.driver.refresh()
    page.wait("the chosen call to be in sight", lambda: page.find(".trace-calls").get_property("scrollTop") > 0)
    page.allow("traces/absent.*404")
    page.open(daemon, "viewer", "page=traces&trace=absent")
    page.see("This trace is not kept")
