"""How many calls are linked to their own request, and what linking costs.

A service gets /in/N and calls /a/M, /b/M and /c/M, where M is N scrambled; a proxy calls /same/N. Its timer calls
/timer/0, which belongs to no request.
"""
import glob
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import Sandbox

from .figures import megabytes, percent, seconds
from .rounds import alternate
from .runs import LOAD_CPU, TCPDUMP, WATCHER_CPU, Setup, compare, nothing, talkmap
from .web import start_nginx, wrk

REQUESTS = 800
BOTH_CPUS = LOAD_CPU + WATCHER_CPU
MOST_WRONG = 0.005
GUNICORN = "gunicorn --log-level error -b 127.0.0.1:8080 front_wsgi:application"
NGINX = "nginx -p . -c nginx.conf -e stderr"
GO = "sh -c 'CGO_ENABLED=0 GOCACHE=$PWD/../go-cache go build front.go && exec ./front $0'"


@dataclass
class Service:
    name: str
    commands: Sequence[str]
    least: float | None
    calls_each: int = 3
    ports: Sequence[int] = (8080,)
    capture: str = "ebpf"


SERVICES = [
    Service("gunicorn, 4 processes", [f"{GUNICORN} -w 4"], 0.99),
    Service("gunicorn, 6 threads", [f"{GUNICORN} --threads 6"], 0.99),
    Service("php-fpm behind nginx", [f"{max(glob.glob('/usr/sbin/php-fpm*'), default='php-fpm')} -R -p . "
                                     "-y php-fpm.conf", NGINX], 0.99, ports=(8081, 9001)),
    Service("Java, a pool of 6 threads", ["java Front.java"], 0.99),
    Service("nginx", [NGINX], 0.95, calls_each=1),
    Service("HAProxy", ["haproxy -db -f haproxy.cfg"], 0.95, calls_each=1),
    Service("Node.js, kept-alive connections", ["node front.js 1000"], 0.95),
    Service("Node.js, a connection for each call", ["node front.js 0"], 0.95),
    Service("Node.js, a full pool of 4", ["node front.js 4"], None),
    Service("Go, a full pool of 4 sockets of its own", [f"{GO} sockets"], 0.95),
    Service("Go, net/http's client", [f"{GO} client"], 0.60),
    Service("uvicorn on asyncio", ["uvicorn --log-level error --port 8080 --loop asyncio front_asgi:application"],
            None),
    Service("gunicorn, 4 processes, through pcap", [f"{GUNICORN} -w 4"], None, capture="pcap"),
    Service("Node.js, through pcap", ["node front.js 1000"], None, capture="pcap"),
]


def judge(lines: Sequence[str]) -> Counter[str]:
    """A call is right if its root is its own request. One is wrongly certain if every link up to a wrong root is."""
    counts: Counter[str] = Counter()
    for line in lines:
        spans = {span["id"]: span for span in json.loads(line)["spans"]}
        for span in spans.values():
            call = re.fullmatch(r"/(a|b|c|same|timer)/(\d+)", span["uri"] or "")
            if not call:
                continue
            root = span
            while root["parent"]:
                root = spans[root["parent"]]
            asked = int(root["uri"].removeprefix("/in/")) if root["uri"].startswith("/in/") else None
            wanted = asked if call[1] == "same" or asked is None else asked * 7919 % 100003
            right = call[1] != "timer" and wanted == int(call[2])
            counts.update(all=1, right=right, wrongly_certain=bool(span["parent"]) and span["certain"] and not right)
    return counts


def link_one(setup: Setup, sandbox: Sandbox, service: Service) -> Counter[str]:
    shutil.copytree(Path(__file__).with_name("services"), sandbox.folder / "services")
    for commands, ports in ((["node backend.js"], [9000]), (service.commands, service.ports)):
        for command in commands:
            sandbox.start("sh", "-c", f"cd services && exec {command}", cpus=BOTH_CPUS)
        for port in ports:
            sandbox.wait_for_listener(port)
    watcher = sandbox.watch(setup.talkmap, "trace", "--format", "jsonl", capture=service.capture, cpus=BOTH_CPUS)
    sandbox.run(sys.executable, "services/clients.py", service.ports[0], REQUESTS, cpus=BOTH_CPUS)
    return judge(watcher.stop().splitlines())


def linking(setup: Setup, _: Sandbox) -> None:
    for service in SERVICES:
        with Sandbox() as sandbox:
            counts = link_one(setup, sandbox, service)
        right, wrong = counts["right"] / (REQUESTS * service.calls_each), counts["wrongly_certain"] / counts["all"]
        figures = f"{right:.1%}; {wrong:.1%}"
        target = f"at least {service.least:.0%}; " if service.least else "reported; "
        setup.table.section(f"Linking: {service.name}")
        setup.table.check("Linked rightly; wrongly and `certain`", figures,
                          f"{target}at most {percent(MOST_WRONG)[:3]}%",
                          right >= (service.least or 0) and wrong <= MOST_WRONG)


def traces(setup: Setup, sandbox: Sandbox) -> None:
    """Only a process that both answers and calls has anything to link, as a proxy does."""
    start_nginx(sandbox, more="location = /proxy { proxy_pass http://proxied/; proxy_http_version 1.1; "
                'proxy_set_header Connection ""; }')
    for work, path in (("nginx answering 12 bytes, with `--traces`", "/"),
                       ("nginx as its own proxy, the same", "/proxy")):
        load = wrk(sandbox, setup.seconds, path)
        linked = compare(setup, sandbox, load, nothing=nothing, linked=talkmap(setup.talkmap, "--traces"))["linked"]
        rounds = alternate(setup, sandbox, load.command, "--traces", plain=talkmap(setup.talkmap), tcpdump=TCPDUMP)
        setup.table.section(work)
        rounds.check("talkmap", least_kept=0.75)
        rounds.note("plain", "Kept without `--traces`")
        setup.table.note("talkmap's CPU for a request", linked.cpu_per_call.show(seconds))
        setup.table.at_most("Private memory", linked.each(lambda _, cost: cost.private_bytes), 30e6, megabytes)
        setup.table.at_most("Events lost", linked.each(lambda _, cost: cost.lost), 0, str)
