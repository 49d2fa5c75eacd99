"""For gunicorn. Each worker has a background job."""
import contextlib
import threading
import time
from collections.abc import Callable
from urllib.request import urlopen


def get(path: str) -> None:
    with urlopen(f"http://127.0.0.1:9000{path}", timeout=30) as answer:
        answer.read()


def tick() -> None:
    while True:
        time.sleep(0.1)
        with contextlib.suppress(OSError):  # the backend may be the first to go
            get("/timer/0")


def application(request: dict[str, str], respond: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
    for step in "abc":
        get(f"/{step}/{int(request['PATH_INFO'].removeprefix('/in/')) * 7919 % 100003}")
    respond("200 OK", [("Content-Length", "2")])
    return [b"ok"]


threading.Thread(target=tick, daemon=True).start()
