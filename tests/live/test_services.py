"""Applications that share a program are services of their own, under their real launchers."""
import glob
import json
import shutil
import signal
import sys

from sandbox import wait_until

from .daemon import Daemon
from .harness import only
from .test_policies import policy
from .test_postgresql import AS_OWNER, TOOLS

WSGI = "def app(environment, begin):\n    begin('200 OK', [])\n    return [b'']\n"
ASGI = """async def app(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
"""
NODE = 'require("http").createServer((_, response) => response.end()).listen(process.env.PORT, "127.0.0.1")'
JAVA = """public class Main { public static void main(String[] port) throws Exception {
    var listener = new java.net.ServerSocket(Integer.parseInt(port[0]));
    for (;;) { var peer = listener.accept(); peer.getInputStream().read(); peer.getOutputStream().write(1); } } }"""
TOUCH = """import socket, sys
peers = [socket.create_connection(("127.0.0.1", port)) for port in sys.argv[1:]]
for peer in peers:
    peer.sendall(b"GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n")
    peer.settimeout(10)
    peer.recv(1)
"""


def write(bench, path, text):
    path = bench.sandbox.folder / path
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def services(topology, end="target"):
    """By port."""
    return {edge["port"]: topology.nodes[edge[end]]["service"] for edge in topology.edges if edge.get("port")}


def callees(bench, *ports):
    for port in ports:
        bench.sandbox.wait_for_listener(port)
    with bench.map() as topology:
        bench.sandbox.run(sys.executable, "-ISc", TOUCH, *ports)
    assert len({edge["target"] for edge in topology.edges if edge.get("port")}) == len(ports)
    return [services(topology)[port] for port in ports]


@only("ebpf")
def test_gunicorn_uvicorn_and_npm(bench):
    for name, port in (("billing", 8000), ("catalog", 8001)):
        write(bench, f"{name}.py", WSGI)
        bench.sandbox.start("gunicorn", "-b", f"127.0.0.1:{port}", f"{name}:app")
    write(bench, "search/main.py", ASGI)
    bench.sandbox.start("env", "-C", "search", "uvicorn", "--lifespan", "off", "--port", 8002, "main:app")
    for name, port in (("cart", 8003), ("stock", 8004)):
        write(bench, f"{name}/server.js", NODE)
        write(bench, f"{name}/package.json", json.dumps({"scripts": {"start": "node server.js"}}))
        bench.sandbox.start("env", "-C", name, f"PORT={port}", "npm", "--offline", "--no-update-notifier", "start")
    assert callees(bench, *range(8000, 8005)) == ["billing", "catalog", "search", "cart", "stock"]


@only("ebpf")
def test_two_jars_with_one_name(bench):
    write(bench, "Main.java", JAVA)
    bench.sandbox.run("sh", "-c", "javac Main.java && jar cfe app.jar Main Main.class")
    for name, port in (("pay", 8000), ("ship", 8001)):
        (bench.sandbox.folder / name).mkdir()
        shutil.copy(bench.sandbox.folder / "app.jar", bench.sandbox.folder / name)
        bench.sandbox.start("java", "-XX:-UsePerfData", "-jar", f"{name}/app.jar", port)
    assert callees(bench, 8000, 8001) == ["pay", "ship"]


@only("ebpf")
def test_php_pools_whose_titles_are_longer_than_the_arguments(bench):
    pool = "[{}]\nuser = nobody\nlisten = 127.0.0.1:{}\npm = static\npm.max_children = 1\n"
    write(bench, "c", "[global]\nerror_log = /dev/null\n" + pool.format("shop", 8000) + pool.format("admin", 8001))
    bench.sandbox.start("bash", "-c", f"exec -a php-fpm {glob.glob('/usr/sbin/php-fpm*')[0]} -Fnyc")
    bench.sandbox.wait_for_listener(8001)
    ask = """if True:
        import socket
        for port in 8000, 8001:
            peer = socket.create_connection(("127.0.0.1", port))
            peer.sendall(b"\\1\\x09\\0\\0\\0\\0\\0\\0")  # FCGI_GET_VALUES
            peer.recv(99)
    """
    with bench.map() as topology:
        bench.sandbox.run(sys.executable, "-ISc", ask)
    assert services(topology) == {8000: "shop", 8001: "admin"}


@only("ebpf")
def test_celery_workers(bench):
    bench.sandbox.start("redis-server", "--port", 6379, "--save", "")
    daemon = Daemon(bench)
    for name in ("mailer", "reports"):
        write(bench, f"{name}.py", "import celery\napp = celery.Celery(broker='redis://127.0.0.1')\n")
        bench.sandbox.start(sys.executable, "/usr/bin/celery", "-A", name, "--quiet", "worker", "--concurrency", 1)

    def callers():
        return {node["service"] for node in daemon.topology().nodes.values() if node["name"].startswith("celery")}

    wait_until("both workers", lambda: len(callers()) >= 2)
    assert callers() == {"mailer", "reports"}


@only("ebpf")
def test_two_postgresql_clusters(bench):
    home = bench.sandbox.folder / "clusters"
    home.mkdir()
    shutil.chown(home, "postgres")
    bench.sandbox.run(*AS_OWNER, TOOLS / "initdb", "--no-sync", "--locale=C", "-A", "trust", "-D", home / "orders")
    bench.sandbox.run("cp", "-a", home / "orders", home / "audit")
    servers = {port: bench.sandbox.start(*AS_OWNER, TOOLS / "postgres", "-D", home / name, "-p", port, "-k", home, "-F",
                                         "--log_min_messages=panic")
               for name, port in (("orders", 8000), ("audit", 8001))}
    client = ["-h", "127.0.0.1", "-U", "postgres", "-p"]
    try:
        for port in servers:
            wait_until("PostgreSQL", lambda: bench.sandbox.start(TOOLS / "pg_isready", *client, port).wait() == 0)
        with bench.map() as topology:
            for port in servers:
                bench.sandbox.run(TOOLS / "psql", "-Xc", "select 1", *client, port)
    finally:
        for server in servers.values():
            server.terminate()  # so that it removes its shared memory
            server.wait(timeout=60)
    assert services(topology) == {8000: "postgres/orders", 8001: "postgres/audit"}


@only("ebpf")
def test_a_process_that_is_gone_still_has_its_variables_and_paths(bench):
    bench.server(8000)
    bench.server(8001)
    bench.server(8002)
    rule = {"name": "nightly", "match": {"cwd": f"^{bench.sandbox.folder}/jobs$", "exe": "^/usr/bin/curl$"}}
    names = write(bench, "jobs/names.json", json.dumps({"services": [rule]}))
    noise = [f"FILLER{number}={'x' * 700}" for number in range(20)]
    with bench.map("--names", names) as topology:
        topology.watcher.process.send_signal(signal.SIGSTOP)  # so that /proc can't help
        bench.sandbox.run("env", *noise, "OTEL_SERVICE_NAME=probe", "curl", "-s", "http://127.0.0.1:8000/")
        bench.sandbox.run("env", "OTEL_RESOURCE_ATTRIBUTES=a=b,service.name=sync", "curl", "-s",
                          "http://127.0.0.1:8001/")
        bench.sandbox.run("env", "-C", "jobs", "/usr/bin/curl", "-s", "http://127.0.0.1:8002/")
        topology.watcher.process.send_signal(signal.SIGCONT)
    assert services(topology, "source") == {8000: "probe", 8001: "sync", 8002: "nightly"}


def test_a_reload_renames_a_connection_that_is_open(bench):
    bench.server(8000, "orders.py")
    names = write(bench, "names.yaml", "routes: []")
    daemon = Daemon(bench, "--names", names)
    client = bench.client(8000)
    client.call("/users/ada")
    before = daemon.topology().edge(8000)
    names.write_text("services: [{name: checkout, match: {cmdline: 'orders\\.py'}}]\nroutes: ['/users/{login}']")
    daemon.reload("1 service and 1 route")
    names.write_text("services: 7")
    daemon.reload("keeping the old names")
    tasks = [daemon.start_task({}, service=name) for name in ("checkout", "orders.py")]
    client.call("/users/grace")
    topology = daemon.topology()
    assert {(topology.nodes[edge["target"]]["service"], edge["id"] == before["id"], edge["endpoints"][0]["name"])
            for edge in topology.edges} == {("orders.py", True, "GET /users/ada"),
                                            ("checkout", False, "GET /users/{login}")}
    assert [daemon.task_uris(task) for task in tasks] == [["/users/grace"]] * 2


@only("ebpf")
def test_a_policy_for_one_of_two_namesakes(bench):
    for name, port in (("billing", 8000), ("catalog", 8001)):
        write(bench, f"{name}.py", WSGI.replace("200 OK", "500 No"))
        bench.sandbox.start("gunicorn", "-b", f"127.0.0.1:{port}", f"{name}:app")
        bench.sandbox.wait_for_listener(port)
    daemon = Daemon(bench)
    saved = daemon.api("/policies/catalog", "PUT", policy("NETWORK", "HTTP_ERROR_RATE", 1))
    assert {process["service"] for process in saved["processes"]} == {"catalog"}
    bench.sandbox.run(sys.executable, "-ISc", TOUCH, 8000, 8001)
    wait_until("a task", lambda: daemon.api("/tasks")["tasks"])
    assert [task["service"] for task in daemon.api("/tasks")["tasks"]] == ["catalog"]


def test_profile_takes_a_service(sandbox, binary):
    """In a pid namespace of its own, so that talkmap sees no other process."""
    script = f"""
        for name in wanted wanted unwanted; do OTEL_SERVICE_NAME=$name sleep 60 & done
        until [ $(cat /proc/[0-9]*/comm | grep -c sleep) = 3 ]; do :; done 2>/dev/null
        {binary} profile --service wanted --off-cpu --duration 100ms 2>&1 >/dev/null
        {binary} profile --service absent 2>&1 || echo status $?"""
    output = sandbox.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert "capturing off-CPU stacks: pid 2, 3\n" in output
    assert "none is named 'absent'" in output and output.endswith("status 1\n")
