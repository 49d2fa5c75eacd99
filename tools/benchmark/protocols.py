"""Real servers under their own load generators: the rows for the protocols other than HTTP/1, and for --tls."""
import glob
import shutil
from collections.abc import Callable

from postgres import ADDRESS, start_postgresql
from sandbox import Sandbox

from .figures import Spread, ratio, seconds
from .rounds import LOAD_CPU, TCPDUMP, Setup, Work, compare, find, nothing, talkmap
from .web import check_kept, start_nginx, wrk

CONNECTIONS = 32
# For each second of a round: about what one core does.
REDIS_CALLS = 60_000
POSTGRESQL_CALLS = 20_000
HTTP2_CALLS = 50_000
TLS_SERVER = "listen 127.0.0.1:8443 ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"


def check_row(setup: Setup, sandbox: Sandbox, work: str, load: Callable[[], Work]) -> None:
    results = compare(setup, sandbox, load, nothing=nothing, talkmap=talkmap(setup), tcpdump=TCPDUMP)
    setup.table.section(work)
    check_kept(setup, results, 0.85)
    setup.table.note("talkmap's CPU for a call", results["talkmap"].cpu_per_call.show(seconds))
    results["talkmap"].check_counts(setup.table)


def redis(setup: Setup, sandbox: Sandbox) -> None:
    calls = REDIS_CALLS * setup.seconds

    def load() -> Work:
        text = sandbox.run("redis-benchmark", "-c", CONNECTIONS, "-n", calls, "-t", "get", "--csv", cpus=LOAD_CPU)
        # It also asks for two settings, and each connection may send once more as the count runs out.
        return Work(calls, calls / float(find(r'"GET","([\d.]+)"', text)), unsure=2 + CONNECTIONS)

    sandbox.start("redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/null", cpus=LOAD_CPU)
    sandbox.wait_for_listener(6379)
    check_row(setup, sandbox, "`redis-benchmark`, GET", load)


def postgresql(setup: Setup, sandbox: Sandbox) -> None:
    tools = start_postgresql(sandbox, LOAD_CPU)
    clients = 8

    def load() -> Work:
        each = POSTGRESQL_CALLS * setup.seconds // clients
        text = sandbox.run(f"{tools}/pgbench", *ADDRESS, "-n", "-S", "-M", "prepared", "-c", clients, "-t", each,
                           "postgres", cpus=LOAD_CPU)
        done = int(find(r"actually processed: (\d+)", text))
        return Work(done, done / float(find(r"tps = ([\d.]+)", text)), unsure=2)  # it first asks about its tables

    sandbox.run("sh", "-c", 'exec "$@" 2>&1', "sh", f"{tools}/pgbench", *ADDRESS, "-i", "-q", "postgres")
    check_row(setup, sandbox, "`pgbench -S -M prepared`", load)


def http2(setup: Setup, sandbox: Sandbox) -> None:
    def load() -> Work:
        text = sandbox.run("h2load", "-n", HTTP2_CALLS * setup.seconds, "-c", CONNECTIONS, "http://127.0.0.1:8082/",
                           cpus=LOAD_CPU)
        done = int(find(r"(\d+) succeeded", text))
        return Work(done, done / float(find(r"([\d.]+) req/s", text)))

    start_nginx(sandbox, more="listen 127.0.0.1:8082 http2;")
    check_row(setup, sandbox, "`h2load` on nginx, 12 bytes", load)


def tls(setup: Setup, sandbox: Sandbox) -> None:
    """Probes attach by file, so nginx and wrk get a copy of libssl that nothing else uses."""
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], sandbox.folder)
    private = ["env", f"LD_LIBRARY_PATH={sandbox.folder}"]
    sandbox.run("sh", "-c", "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench "
                "-keyout key.pem -out cert.pem 2>&1")
    start_nginx(sandbox, more=TLS_SERVER, wrapper=private)
    load = wrk(sandbox, setup.seconds, port=8443, scheme="https", wrapper=private)
    results = compare(setup, sandbox, load, nothing=nothing, unread=talkmap(setup), read=talkmap(setup, "--tls"))
    unwatched, table = results["nothing"].rate, setup.table
    table.section("nginx answering 12 bytes over TLS")
    table.note("Throughput kept", (results["unread"].rate / unwatched).show(ratio))
    table.note("Kept with `--tls`, both ends probed", (results["read"].rate / unwatched).show(ratio))
    added = Spread(1 / slow - 1 / fast for slow, fast in zip(results["read"].rate.values, unwatched.values))
    table.note("Time that `--tls` adds to a call", added.show(seconds))
    results["read"].check_counts(table)
