"""RabbitMQ and pika."""
import sys

from sandbox import wait_until

from .harness import PROGRAMS, Bench
from .three_ways import three_ways, totals

PUBLISH, DELIVER = "40", "60"


def start_rabbitmq(sandbox):
    (sandbox.folder / "plugins").write_text("[].")
    sandbox.start("env", f"HOME={sandbox.folder}", "RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_LOGS=log",
                  *(f"RABBITMQ_{name}_BASE={sandbox.folder}" for name in ("MNESIA", "LOG")),
                  f"RABBITMQ_ENABLED_PLUGINS_FILE={sandbox.folder}/plugins", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1",
                  "/usr/lib/rabbitmq/bin/rabbitmq-server")
    wait_until("RabbitMQ", lambda: sandbox.run("sh", "-c", "sleep 0.2; ss -Hltn sport = 5672"), 180)


def test_publishes_deliveries_and_errors(sandbox, binary):
    start_rabbitmq(sandbox)
    with (three_ways(sandbox, binary, "--port", "5672") as recorded,
          Bench(sandbox, binary, "ebpf").tail("--5xx", "--port", "5672") as samples):
        sandbox.run(sys.executable, PROGRAMS / "amqp_peer.py")
    methods = recorded.tshark("tcp.port==5672,amqp", "amqp.method.method", "amqp.method.class==60")
    assert (methods[PUBLISH], methods[DELIVER]) == (9, 7)
    for topology in recorded.topologies:
        amqp = totals(topology, "amqp")
        assert amqp["one_way_of"] == {"basic.publish shop": 3, "basic.publish absent": 1, "basic.deliver orders": 7,
                                      "basic.ack": 7}
        assert amqp["calls_of"]["basic.publish orders"] == 4
        assert amqp["errors_of"] == {"basic.publish shop": 1, "queue.declare absent": 1, "basic.publish absent": 1}
        assert (amqp["refused_logins"], amqp["unanswered"], amqp["status"]["404"]) == (1, 0, 2)
        topology.assert_exact()
    assert [sample["endpoint"] for sample in samples] == [
        "LOGIN", "basic.publish shop", "queue.declare absent", "basic.publish absent"]
    assert samples[1]["request"]["body"] == '{"password": "REDACTED"}' and "hunter2" not in str(samples)
    assert "no queue 'absent'" in samples[2]["response"]["body"]
