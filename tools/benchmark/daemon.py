"""What only `talkmap serve` has: a long history, and a long life."""
import json
import threading
import time

from sandbox import Sandbox

from .figures import Spread, count, megabytes, seconds
from .runs import Daemon, Setup, measure, timed
from .web import start_nginx, wrk

DAY_MS = 86_400_000
SOAK_MINUTES = 10
POLLED = ["/metrics", "/api/v1/topology", "/api/v1/nodegraph", "/api/v1/samples", "/api/v1/tasks", "/healthz"]


def history(setup: Setup, sandbox: Sandbox) -> None:
    def ask(path: str) -> Spread:
        def once() -> float:
            began = time.monotonic()
            daemon.ask(f"/api/v1/{path}?from={now_ms - 30 * DAY_MS}&to={now_ms}")
            return time.monotonic() - began

        return Spread(once() for _ in range(setup.runs))

    timed(setup.talkmap.parent / "tests/generate_history", sandbox.folder / "history")
    now_ms = int(time.time()) * 1000
    daemon = Daemon(setup, sandbox, "--retention", "31d", data="history")
    edges = json.loads(daemon.ask(f"/api/v1/topology?from={now_ms - 30 * DAY_MS}"))["edges"]
    setup.table.section(f"A query over 30 days of {len(edges)} edges")
    setup.table.at_most("The topology", ask("topology"), 1, seconds)
    setup.table.at_most("One edge's series", ask(f"edges/{edges[0]['id']}/series"), 1, seconds)


def soak(setup: Setup, sandbox: Sandbox) -> None:
    """The default window is five minutes, so the answers stop growing halfway."""
    def poll() -> None:
        while not over.wait(0.5):
            answers.extend(len(daemon.ask(path)) for path in POLLED)

    start_nginx(sandbox)
    daemon, over = Daemon(setup, sandbox), threading.Event()
    daemon.ask("/api/v1/tasks", {"type": "NETWORK", "samplings": [{"when_5xx": True}]})
    answers: list[int] = []
    clients = [threading.Thread(target=poll, daemon=True) for _ in range(3)]
    for client in clients:
        client.start()
    sizes, calls = [], 0.0
    for _ in range(SOAK_MINUTES * 6):
        calls += wrk(sandbox, 1, "/flaky")().done + wrk(sandbox, 1, "/", "-H", "Connection: close")().done
        time.sleep(8)
        sizes.append(measure(daemon.watcher.process.pid, 0).private_bytes)
    polling = all(client.is_alive() for client in clients)
    over.set()
    early, late = Spread(sizes[12:24]), Spread(sizes[-12:])
    setup.table.section(f"`serve` for {SOAK_MINUTES} minutes, with a task and {calls:,.0f} calls in bursts")
    setup.table.check("Answers to three polling clients", count(len(answers)), "no failure", polling)
    setup.table.note("Private memory, minutes 3 and 4", early.show(megabytes))
    setup.table.at_most("The same, in the last two", late, min(early.median + 1e6, 20e6), megabytes)
