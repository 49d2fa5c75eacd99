"""Each scope flag keeps what it names, and nothing else."""
import pytest

from sandbox import SandboxError


def talk(bench, port, **place):
    """Starts a server and a client, named after the port, and has them make one call."""
    bench.server(port, f"server{port}.py", **place)
    bench.client(port, f"client{port}.py", **place).call()


def pair(port):
    return (f"client{port}.py", f"server{port}.py", port)


def test_netns(bench):
    first, second, outside = bench.sandbox.namespace, bench.sandbox.add_namespace(), bench.sandbox.add_namespace()
    with bench.map(namespaces=[first]) as one, bench.map(namespaces=[first, second]) as two:
        for port, namespace in ((8000, first), (8001, second), (8002, outside)):
            talk(bench, port, namespace=namespace)
    assert one.links() == [pair(8000)]
    assert two.links() == [pair(8000), pair(8001)]


def test_cgroup_with_its_children(bench):
    inside, child, outside = (bench.sandbox.add_cgroup(name) for name in ("inside", "inside/child", "outside"))
    with bench.map(cgroups=[inside]) as topology:
        for port, cgroup in ((8000, inside), (8001, child), (8002, outside)):
            talk(bench, port, cgroup=cgroup)
    assert topology.links() == [pair(8000), pair(8001)]


def test_port(bench):
    with bench.map("--port", "1-8000", "--port", "80,8002-9000") as topology:
        for port in (8000, 8001, 8002):
            talk(bench, port)
    assert topology.links() == [pair(8000), pair(8002)]


@pytest.mark.parametrize("end", ["client", "server"])
def test_pid_matches_either_end(bench, end):
    processes = {"server": bench.server(8000)}
    client = bench.client(8000)
    processes["client"] = client.process
    with bench.map("--pid", processes[end].pid) as topology:
        client.call(times=3)
        talk(bench, 8001)
    assert [(edge["port"], edge["calls"]) for edge in topology.edges] == [(8000, 3)]
    topology.edge(8000, **client.totals)


def test_pid_takes_in_later_descendants(bench):
    bench.server(8000)
    # The delay gives pcap the time to find the socket's owner.
    shell = bench.sandbox.start("sh", "-c", "read go; sh -c 'curl -s http://127.0.0.1:8000/?delay=500; :'; echo")
    with bench.map("--pid", shell.pid) as topology:
        assert shell.communicate("go\n")[0] == "xx\n"
        bench.client(8000).call()
    assert [(edge["caller"], edge["calls"]) for edge in topology.edges] == [("curl", 1)]


def test_different_flags_must_all_hold(bench):
    for port in (8000, 8001):
        bench.server(port, f"server{port}.py")
    clients = [bench.client(port, f"client{number}.py") for number, port in enumerate((8000, 8001, 8000))]
    with bench.map("--pid", clients[0].process.pid, "--pid", clients[1].process.pid, "--port", 8000) as topology:
        for client in clients:
            client.call()
    assert topology.links() == [("client0.py", "server8000.py", 8000)]


def test_samples_keep_to_the_scope(bench):
    outside = bench.sandbox.add_namespace()
    for namespace in bench.sandbox.namespaces:
        bench.server(8000, namespace=namespace)
    with bench.tail(namespaces=[bench.sandbox.namespace]) as samples:
        bench.client(8000, namespace=outside).call("/outside")
        bench.client(8000).call("/inside")
    assert [sample["uri"] for sample in samples] == ["/inside"]


def test_sandbox_refuses_a_scope_outside_itself(sandbox):
    absent = sandbox.folder / "absent"  # stands for the binary too, so a broken guard starts nothing
    for arguments, scope in ((["--netns", absent], {}), ([], {"namespaces": [absent]}), ([], {"cgroups": [absent]})):
        with pytest.raises(SandboxError, match="scope|not the sandbox's"):
            sandbox.watch(absent, "map", *arguments, **scope)
