"""clients.py PORT COUNT: asks for /in/1 to /in/COUNT, with eight requests under way."""
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

CLIENTS = 8


def ask(first: int) -> None:
    connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=30)
    for number in range(first, int(sys.argv[2]) + 1, CLIENTS):
        connection.request("GET", f"/in/{number}")
        answer = connection.getresponse()
        answer.read()
        if answer.status >= 300:
            raise RuntimeError(f"status {answer.status}")


with ThreadPoolExecutor(CLIENTS) as threads:
    list(threads.map(ask, range(1, CLIENTS + 1)))
