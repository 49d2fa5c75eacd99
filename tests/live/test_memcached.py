"""memcached calls, with the real server."""
import json

from .daemon import Daemon
from .harness import only

PORT = 7211
CLIENT = f"""
import socket, struct, sys
def binary(opcode, key=b"", value=b"", extras=b"", opaque=0):
    body = extras + key + value
    return struct.pack(">BBHBBHIIQ", 0x80, opcode, len(key), len(extras), 0, 0, len(body), opaque, 0) + body
big = b"hush" * 100000
talks = {{
    "text": b"set a 0 0 5 noreply\\r\\nEND\\r\\n\\r\\nset big 0 0 400000\\r\\n" + big + b"\\r\\n"
            + b"get a big\\r\\n" * 5 + b"get none\\r\\nincr a 1\\r\\nstats\\r\\nquit\\r\\n",
    "meta": b"ms a 2 q\\r\\nhi\\r\\nmg none v q O1\\r\\nmg a v q O2\\r\\n"
            b"ms a 1 q ME\\r\\nx\\r\\nmd a q\\r\\nmg a v\\r\\nmn\\r\\nquit\\r\\n",
    "binary": binary(0x11, b"a", big, bytes(8)) + binary(0x0d, b"none", opaque=1) + binary(0x0d, b"a", opaque=2)
              + binary(0x0a) + binary(0x05, b"a", extras=bytes(20)) + binary(0x10) + binary(0x17),
}}
peer = socket.create_connection(("127.0.0.1", {PORT}))
peer.sendall(talks[sys.argv[1]])
while peer.recv(65536):
    pass
"""
STATUSES = {
    "text": {"STORED": 1, "HIT": 5, "MISS": 1, "CLIENT_ERROR": 1, "OK": 1},
    "meta": {"VA": 1, "NS": 1, "EN": 1, "MN": 1},
    "binary": {"OK": 3, "NOT_A_NUMBER": 1},
}


def server(sandbox):
    sandbox.start("memcached", "-u", "nobody", "-l", "127.0.0.1", "-p", PORT)
    sandbox.wait_for_listener(PORT)


def talk(sandbox, form):
    sandbox.run("python3", "-c", CLIENT, form)


def test_each_form_gives_its_calls_and_one_way_messages(bench):
    server(bench.sandbox)
    for form, one_way, errors in (("text", 2, 1), ("meta", 4, 0), ("binary", 3, 1)):
        with bench.map() as topology:
            talk(bench.sandbox, form)
        topology.edge(PORT, protocol="memcached", status=STATUSES[form], one_way=one_way, errors=errors, unanswered=0)
        topology.assert_exact()


def test_samples_have_commands_and_no_values(bench):
    server(bench.sandbox)
    with bench.tail("--no-redact") as samples:
        talk(bench.sandbox, "text")
    assert len(samples) == 9 and "hush" not in json.dumps(samples)
    assert [(sample["request"]["body"], sample["response"]["body"]) for sample in samples if sample["error"]] == [
        ("incr a 1", "CLIENT_ERROR cannot increment or decrement non-numeric value")]


@only("ebpf")
def test_the_daemon_keeps_one_way_messages(bench):
    server(bench.sandbox)
    daemon = Daemon(bench)
    talk(bench.sandbox, "meta")
    daemon.topology().edge(PORT, calls=4, one_way=4)
    assert daemon.metric("talkmap_one_way_messages_total") == 4
