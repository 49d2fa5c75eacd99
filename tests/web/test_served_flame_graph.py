"""A flame graph opened straight from the API, under the content security policy that comes with it."""
from live.test_serve_profiles import let_work, post, worker


def test_its_script_runs_and_reaches_nothing_of_the_page(bench, daemon, page):
    process = worker(bench)
    task = post(daemon, pid=process.pid)
    let_work(process)
    daemon.stop_task(task)
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders",
                                {"headers": {"Authorization": f"Bearer {daemon.token('viewer')}"}})
    page.visit(f"http://127.0.0.1:{daemon.port}/api/v1/tasks/{task['id']}/profile?format=svg")

    page.press("/", "module")
    page.wait("the search", lambda: "%" in page.run("return document.getElementById('matched').textContent"))
    assert page.run("return window.origin") == "null"
