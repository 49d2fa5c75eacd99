"""Who a node is: its name, user, container, pod and unit, and an id that lasts."""
import shutil
import sys

import pytest

from .harness import PROGRAMS, only

FIRST, SECOND = "3f9c2a1b7d40" + "a" * 52, "77e0c1d2b3a4" + "b" * 52
POD = "0a1b2c3d-1111-2222-3333-444455556666"
PLACES = {
    f"system.slice/docker-{FIRST}.scope": {"container": FIRST[:12]},
    f"docker/{'1' * 64}": {"container": "1" * 12},
    f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{'2' * 64}.scope":
        {"container": "2" * 12, "pod_uid": POD},
    f"kubepods/burstable/pod{POD}/crio-{'3' * 64}": {"container": "3" * 12, "pod_uid": POD},
    f"machine.slice/libpod-{'4' * 64}.scope/container": {"container": "4" * 12},
    "system.slice/orders.service": {"unit": "orders.service"},
}
CURL = ("curl", "-s", "http://127.0.0.1:8000/")


def callee(topology, port):
    return topology.nodes[topology.edge(port)["target"]]


def place_of(node):
    return {key: node[key] for key in ("container", "pod_uid", "unit") if key in node}


def start_server(bench, *command, **place):
    process = bench.sandbox.start(*command, "http", "127.0.0.1", 8000, **place)
    assert process.stdout.readline() == "listening\n"
    return process


def test_container_pod_and_unit(bench):
    for port, path in enumerate(PLACES, 8000):
        bench.server(port, cgroup=bench.sandbox.add_cgroup(path))
    with bench.map() as topology:
        for port, _ in enumerate(PLACES, 8000):
            bench.client(port).call()
    for port, wanted in enumerate(PLACES.values(), 8000):
        assert wanted.items() <= place_of(callee(topology, port)).items()
    assert len({edge["target"] for edge in topology.edges}) == len(PLACES)


@only("ebpf")
def test_processes_that_live_for_milliseconds(bench):
    bench.server(8000)
    with bench.map() as topology:
        for path in PLACES:
            bench.sandbox.run(*CURL, cgroup=bench.sandbox.add_cgroup(path))
    assert topology.links() == [("curl", "server.py", 8000)] * len(PLACES)
    found = [place_of(topology.nodes[edge["source"]]) for edge in topology.edges]
    assert all(any(wanted.items() <= place.items() for place in found) for wanted in PLACES.values())


def test_own_pid_namespace_and_user(bench):
    cgroup = bench.sandbox.add_cgroup(f"docker/{FIRST}")
    shutil.copy(PROGRAMS / "server.py", bench.sandbox.folder)
    with bench.map() as topology:
        wrapper = start_server(bench, "unshare", "--pid", "--fork", "setpriv", "--reuid=65534", sys.executable, "-IS",
                               "server.py", cgroup=cgroup)
        bench.client(8000).call()
    node = callee(topology, 8000)
    assert (node["name"], node["user"], node["container"]) == ("server.py", "nobody", FIRST[:12])
    assert set(node["pids"]) == set(map(int, (cgroup / "cgroup.procs").read_text().split())) - {wrapper.pid}


@pytest.mark.parametrize("path", ["run-{}", "{}/orders.service", f"pod{POD}/{{}}", "docker/{}"])
def test_ids_outlast_a_restart(bench, path):
    shutil.copy(PROGRAMS / "server.py", bench.sandbox.folder)
    ids = []
    for name in (FIRST, SECOND):
        cgroup = bench.sandbox.add_cgroup(path.format(name if "docker" in path or "pod" in path else name[:4]))
        server = start_server(bench, "unshare", "--uts", "sh", "-c", 'hostname orders; exec "$@"', "sh",
                              sys.executable, "-IS", "server.py", cgroup=cgroup)
        with bench.map() as topology:
            client = bench.client(8000)
            client.call()
        ids.append([topology.edge(8000)[key] for key in ("id", "source", "target")])
        client.close()
        server.kill()
        server.wait()
    assert ids[0] == ids[1]


@pytest.mark.parametrize("mode, name", [("thread", "handover.py"), ("exec", "heir.py"), ("pass", "heir.py")])
def test_a_socket_belongs_to_the_process_that_uses_it(bench, mode, name):
    bench.server(8000)
    with bench.map() as topology:
        assert bench.script("handover.py", "handover.py", mode, 8000).stdout.readline() == "called\n"
    topology.edge(8000, caller=name, calls=1)


@pytest.mark.parametrize("file, arguments, name", [("shop/orders.py", ["-m", "shop.orders"], "shop.orders"),
                                                   ("shop/main.py", ["-W", "error", "shop/main.py"], "shop/main.py")])
def test_an_interpreter_is_named_after_its_program(bench, file, arguments, name):
    (bench.sandbox.folder / "shop").mkdir()
    shutil.copy(PROGRAMS / "server.py", bench.sandbox.folder / file)
    with bench.map() as topology:
        start_server(bench, sys.executable, "-S", *arguments)
        bench.client(8000).call()
    topology.edge(8000, callee=name)
