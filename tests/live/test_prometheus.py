"""Two machines, each with a daemon, and a Prometheus that answers the dashboard's own queries."""
import json
import math
import re
import time

import pytest

from sandbox import wait_until

pytestmark = pytest.mark.alone
REQUESTS = "traces_service_graph_request_total"
WINDOW = 300
DAEMONS = {"one": 7117, "two": 7118}
SELDOM = "limits_hit|connect_seconds"  # these have no value unless it happened between two scrapes
PROMETHEUS = "127.0.0.1:9090"


class Fleet:
    """Machines `one` and `two` are watched, and `outside` is not. Prometheus has a network of its own."""

    def __init__(self, bench, dashboard):
        self.bench, self.sandbox = bench, bench.sandbox
        self.panels = {panel["title"]: panel for row in dashboard["panels"] for panel in [row, *row.get("panels", [])]}
        self.places = {name: {"namespace": self.sandbox.add_namespace(), "cgroup": self.sandbox.add_cgroup(name)}
                       for name in ("one", "two", "outside")}
        self.sandbox.bridge(self.sandbox.add_namespace(), "192.0.2.254/24", {
            place["namespace"]: f"192.0.2.{number}/24" for number, place in enumerate(self.places.values(), 1)})
        self.daemons = [self.start_daemon(name, port) for name, port in DAEMONS.items()]
        jobs = [{"job_name": name, "authorization": {"credentials_file": f"{name}/metrics.token"},
                 "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]} for name, port in DAEMONS.items()]
        settings = {"global": {"scrape_interval": "250ms"}, "scrape_configs": jobs}
        (self.sandbox.folder / "prometheus.yaml").write_text(json.dumps(settings))
        self.sandbox.start("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=tsdb",
                           "--log.level=error", f"--web.listen-address={PROMETHEUS}")
        self.sandbox.wait_for_listener(9090)

    def start_daemon(self, name, port):
        place = self.places[name]
        return self.bench.watch("serve", "--listen", f"127.0.0.1:{port}", "--data", name,
                                wrapper=["nsenter", f"--net={self.sandbox.namespace}"], namespaces=[place["namespace"]],
                                cgroups=[place["cgroup"]] if self.bench.capture == "ebpf" else [])

    def get(self, name, path):
        token = (self.sandbox.folder / name / "metrics.token").read_text().strip()
        return self.sandbox.run("curl", "-sSf", "--oauth2-bearer", token, f"127.0.0.1:{DAEMONS[name]}{path}")

    def query(self, expression):
        """Values by their `client` and `server`, as far as they have them. Nothing while Prometheus is starting."""
        text = self.sandbox.run("curl", "-sS", "--data-urlencode", f"query={expression}", f"{PROMETHEUS}/api/v1/query")
        if not text.startswith("{"):
            return {}
        assert json.loads(text)["status"] == "success", text
        labels = ("client_service", "server_service", "status_class")
        return {" ".join(filter(None, map(row["metric"].get, labels))): float(row["value"][1])
                for row in json.loads(text)["data"]["result"]}

    def wait_for_sightings(self, count):
        wait_until(f"{count} sightings of calls",
                   lambda: self.query(f"sum({REQUESTS})") == {"": count})

    def panel(self, title, target=0):
        expression = self.panels[title]["targets"][target]["expr"].replace("$__rate_interval", f"{WINDOW}s")
        return self.query(expression.replace("$service", ".*").replace("$instance", ".*"))


def test_the_dashboard_counts_each_call_once(bench, checkout):
    fleet = Fleet(bench, json.loads((checkout / "tools/dashboards/grafana.json").read_text()))
    one, two, outside = fleet.places.values()
    bench.server(8001, "stock.py", "192.0.2.1", **one)
    bench.server(8004, "cache.py", **one)
    bench.server(8002, "orders.py", "192.0.2.2", **two)
    bench.server(8003, "vendor.py", "192.0.2.3", **outside)
    across = bench.client(8002, "web.py", "192.0.2.2", **one)
    back = bench.client(8001, "billing.py", "192.0.2.1", **two)
    local = bench.client(8004, "web.py", **one)
    outbound = bench.client(8003, "web.py", "192.0.2.3", **one)
    inbound = bench.client(8002, "visitor.py", "192.0.2.2", **outside)
    for client in (across, back, local, outbound, inbound):
        client.call()
    fleet.wait_for_sightings(7)
    across.call(times=90)
    across.call("/?status=503", times=30)
    back.call(times=60)
    local.call("/?delay=11", times=12)
    outbound.call(times=30)
    inbound.call(times=180)
    fleet.wait_for_sightings(7 + 2 * (120 + 60) + 12 + 30 + 180)

    def calls(title):
        return {key: rate * WINDOW for key, rate in fleet.panel(title).items()}

    # rate() stretches a series by up to 1.6 scrapes, or 15% of 12. A call counted twice would be 40% off or more.
    wait_until("12 scrapes", lambda: fleet.query(f"min(count_over_time({REQUESTS}[{WINDOW}s])) >= 12"))
    assert calls("Requests made") == pytest.approx({
        "web.py 192.0.2.2:8002": 120, "billing.py 192.0.2.1:8001": 60, "web.py cache.py": 12,
        "web.py 192.0.2.3:8003": 30}, rel=0.25)
    assert calls("Requests served") == pytest.approx({"orders.py": 300, "stock.py": 60, "cache.py": 12}, rel=0.25)
    assert fleet.panel("Failed share of requests made")["web.py 192.0.2.2:8002"] == pytest.approx(0.25, rel=0.25)
    assert fleet.panel("Failed share of requests served") == pytest.approx(
        {"orders.py": 0.1, "stock.py": 0, "cache.py": 0}, rel=0.25)
    assert calls("Calls served by status class")["orders.py 5xx"] == pytest.approx(30, rel=0.25)
    assert fleet.panel("Latency of requests served")["cache.py"] > 0.01
    for title, panel in fleet.panels.items():
        for number, target in enumerate(panel["targets"] if panel["type"] == "timeseries" else []):
            values = fleet.panel(title, number).values()
            assert all(map(math.isfinite, values)) and (values or re.search(SELDOM, target["expr"])), title

    for target in fleet.panels["Who calls whom"]["targets"]:
        now = int(time.time() * 1000)
        path = target["url"].replace("${__from}", str(now - 60000)).replace("${__to}", str(now))
        rows = json.loads(fleet.get("one", path))[target["root_selector"]]
        assert rows and all(set(row) == {column["selector"] for column in target["columns"]} for row in rows)
    (bench.sandbox.folder / "scrape").write_text(fleet.get("one", "/metrics"))
    bench.sandbox.run("sh", "-c", "promtool check metrics < scrape")
    for daemon in fleet.daemons:
        daemon.stop()
