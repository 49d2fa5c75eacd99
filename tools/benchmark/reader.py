"""How many calls a second the one reader takes. No server on the other core makes as many, so it has two stand-ins."""
import signal
import sys
import time

from sandbox import Sandbox

from .figures import Spread, count, seconds
from .runs import LOAD_CPU, WATCHER_CPU, Cost, Setup, cpu_seconds, read_map, talkmap
from .web import start_nginx, wrk

FIRST_RATE = 250_000
RATE_STEP = 1.12
# Both ends of a connection. It sends wrk's request and nginx's answer, 32 of each at a time, and says its true rate.
PACED = r"""
import socket, sys, time
requests = b"GET / HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n\r\n" * 32
answers = (b"HTTP/1.1 200 OK\r\nServer: nginx/1.22.1\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
           b"Content-Type: text/plain\r\nContent-Length: 12\r\nConnection: keep-alive\r\n\r\nhello world\n") * 32
listener = socket.create_server(("127.0.0.1", 0))
client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
rate, done, began = float(sys.argv[1]), 0, time.monotonic()
while (elapsed := time.monotonic() - began) < 2:
    if done < rate * elapsed:
        client.send(requests), server.recv(65536), server.send(answers), client.recv(65536)
        done += 32
print(done / elapsed)
"""


def backlog(setup: Setup, sandbox: Sandbox) -> float:
    """The reader's time for a call, of those that nginx and wrk made on a core each while it was stopped."""
    watcher = sandbox.watch(setup.talkmap, "map", "--format", "json", "--buffer-size", "512M", capture="ebpf",
                            cpus=WATCHER_CPU)
    watcher.process.send_signal(signal.SIGSTOP)
    sandbox.run(*wrk(sandbox, 1).command(1), cpus=WATCHER_CPU)
    before = cpu_seconds(watcher.process.pid)
    watcher.process.send_signal(signal.SIGCONT)
    time.sleep(1.5)
    cost = Cost(cpu_seconds(watcher.process.pid) - before)
    read_map(watcher.stop(), "", cost)
    return cost.cpu_seconds / (cost.calls or 0)


def first_loss(setup: Setup, sandbox: Sandbox) -> float:
    """The rate that first loses events, or the highest that the load reaches."""
    wanted = float(FIRST_RATE)
    while True:
        stop = talkmap(setup.talkmap)(sandbox)
        reached = float(sandbox.run(sys.executable, "-c", PACED, int(wanted), cpus=LOAD_CPU))
        if stop().lost or reached < wanted / RATE_STEP:
            return reached
        wanted *= RATE_STEP


def reader(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    table, each = setup.table, Spread(backlog(setup, sandbox) for _ in range(setup.runs))
    table.section("The reader, on a backlog of nginx's calls in two rings")
    table.note("CPU for a call", each.show(seconds))
    table.note("Calls a second", Spread(1 / value for value in each.values).show(count))
    table.section("The reader, under a rising rate of pipelined calls")
    table.note("Calls a second at the first loss",
               Spread(first_loss(setup, sandbox) for _ in range(setup.runs)).show(count))
