"""Real servers under their own load generators: the rows for the protocols other than HTTP/1, and for --tls."""
import glob
import shutil

from postgres import ADDRESS, start_postgresql
from sandbox import Sandbox

from .figures import count
from .rounds import alternate
from .runs import LOAD_CPU, Load, Setup, Work, compare, find, nothing, talkmap
from .web import beside_tcpdump, start_nginx, wrk

CONNECTIONS = 32
# For each second of a run: about what one core does.
REDIS_CALLS = 60_000
POSTGRESQL_CALLS = 20_000
HTTP2_CALLS = 50_000
TLS_SERVER = "listen 127.0.0.1:8443 ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"


def redis(setup: Setup, sandbox: Sandbox) -> None:
    def read(text: str) -> Work:
        calls = REDIS_CALLS * setup.seconds
        # It also asks for two settings, and each connection may send once more as the count runs out.
        return Work(calls, calls / float(find(r'"GET","([\d.]+)"', text)), unsure=2 + CONNECTIONS)

    sandbox.start("redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/null", cpus=LOAD_CPU)
    sandbox.wait_for_listener(6379)
    load = Load(sandbox, setup.seconds, lambda seconds: ["redis-benchmark", "-c", CONNECTIONS, "-t", "get", "--csv",
                                                         "-n", REDIS_CALLS * seconds], read)
    beside_tcpdump(setup, sandbox, "`redis-benchmark`, GET", load, 0.80)


def postgresql(setup: Setup, sandbox: Sandbox) -> None:
    def read(text: str) -> Work:
        done = int(find(r"actually processed: (\d+)", text))
        return Work(done, done / float(find(r"tps = ([\d.]+)", text)), unsure=2)  # it first asks about its tables

    pgbench, clients = [f"{start_postgresql(sandbox, LOAD_CPU)}/pgbench", *ADDRESS], 8
    sandbox.run("sh", "-c", 'exec "$@" 2>&1', "sh", *pgbench, "-i", "-q", "postgres")
    load = Load(sandbox, setup.seconds, lambda seconds: [*pgbench, "-n", "-S", "-M", "prepared", "-c", clients,
                                                         "-t", POSTGRESQL_CALLS * seconds // clients, "postgres"], read)
    beside_tcpdump(setup, sandbox, "`pgbench -S -M prepared`", load, 0.80)


def http2(setup: Setup, sandbox: Sandbox) -> None:
    def read(text: str) -> Work:
        done = int(find(r"(\d+) succeeded", text))
        return Work(done, done / float(find(r"([\d.]+) req/s", text)))

    start_nginx(sandbox, more="listen 127.0.0.1:8082 http2;")
    load = Load(sandbox, setup.seconds, lambda seconds: ["h2load", "-n", HTTP2_CALLS * seconds, "-c", CONNECTIONS,
                                                         "http://127.0.0.1:8082/"], read)
    beside_tcpdump(setup, sandbox, "`h2load` on nginx, 12 bytes", load)


def tls(setup: Setup, sandbox: Sandbox) -> None:
    """Probes attach by file, so nginx and wrk get a copy of libssl that nothing else uses."""
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], sandbox.folder)
    private = ["env", f"LD_LIBRARY_PATH={sandbox.folder}"]
    sandbox.run("sh", "-c", "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench "
                "-keyout key.pem -out cert.pem 2>&1")
    start_nginx(sandbox, more=TLS_SERVER, wrapper=private)
    load = wrk(sandbox, setup.seconds, port=8443, scheme="https", wrapper=private)
    runs = compare(setup, sandbox, load, nothing=nothing, read=talkmap(setup.talkmap, "--tls"))
    rounds = alternate(setup, sandbox, load.command, "--tls", unread=talkmap(setup.talkmap))
    setup.table.section("nginx answering 12 bytes over TLS, with `--tls` at both ends")
    setup.table.note("A second, unwatched", runs["nothing"].rate.show(count))
    rounds.check("talkmap", least_kept=0.65)
    rounds.note("unread", "Kept without `--tls`")
    runs["read"].check_counts(setup.table)
