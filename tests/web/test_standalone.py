"""`map --format html` opens from the disk, and needs nothing else."""
import json
import re

HOSTILE_NAME = "<img src=x onerror=alert(1)>.py"
HOSTILE_PATH = "/</script><!--<script>"


def write_map(bench, folder, talk):
    path = folder / "map.html"
    watcher = bench.watch("map", "--format", "html", "-o", path)
    talk()
    watcher.stop()
    return path.as_uri()


def test_the_map_opens_and_hostile_names_stay_text(page, bench, tmp_path):
    bench.server(8000, HOSTILE_NAME)
    page.visit(write_map(bench, tmp_path, lambda: bench.client(8000, "shop.py").call(f"{HOSTILE_PATH}?status=503")))
    page.find("[role=button]", re.compile("shop.py.*onerror")).send_keys("\n")
    page.see(HOSTILE_NAME)
    page.see(HOSTILE_PATH)
    assert page.run("return [document.images.length, document.scripts.length]") == [0, 2]
    assert page.run("return performance.getEntriesByType('resource').length") == 0
    assert "Tasks" not in page.text() and "token" not in page.text()
    page.press("ESCAPE")
    page.run("location.hash = 'page=profiles'")
    page.find("#map [role=button]", re.compile("^shop.py(?!.*onerror)")).send_keys("\n")
    page.button("Focus on neighbours")
    assert "profile" not in page.text().lower()


def test_names_usage_statements_grpc_statuses_and_unread_tls_are_shown(page, bench, tmp_path):
    bench.server(8000, "stock.py")
    url = write_map(bench, tmp_path, lambda: bench.client(8000, "shop.py").call("/"))
    before, document, after = re.split(r'(\{"schema":1,"window".*\n)', (tmp_path / "map.html").read_text())
    topology = json.loads(document)
    edge = topology["edges"][0]
    topology["nodes"].append({"id": "a1", "kind": "address", "name": "192.0.2.7:443", "service": "192.0.2.7:443",
                              "hostname": "latest.example"})
    topology["edges"].append(edge | {"id": "e1", "target": "a1", "protocol": "tls", "tls": True, "calls": 0,
                                     "status": {}, "endpoints": [], "tls_unread": "no known library",
                                     "hostname": "vault.example"})
    next(node for node in topology["nodes"] if node["name"] == "shop.py").update(
        service="storefront", cpu_percent=150, resident_bytes=48_000_000)
    edge["statements"] = [edge["endpoints"][0] | {"name": "SELECT * FROM stock WHERE id = ?"}]
    edge.update(protocol="grpc", errors=1, trouble=["errors"], grpc_status={"14": 1}, errors_may_be_missing=True)
    (tmp_path / "map.html").write_text(before + json.dumps(topology) + after)
    page.visit(url)
    page.click(re.compile("storefront → stock.py"), page.find("aside"))
    page.see("SELECT * FROM stock WHERE id = ?")
    page.see("UNAVAILABLE")
    page.see("so errors may be missing")
    page.press("ESCAPE", "/", *"vault")
    page.see("1 edge, none failing")
    page.click(re.compile(r"→ vault.example \(192.0.2.7:443\)"), page.find("aside"))
    page.see("TLS was not read: no known library.")
    assert "latest.example" not in page.text()
    page.click("storefront", page.find("aside"))
    for fact in ("shop.py", "150% of one core", "48 MB"):
        page.see(fact, page.find("aside"))


def test_the_file_forbids_requests_and_other_scripts(page, bench, daemon, tmp_path):
    page.visit(write_map(bench, tmp_path, lambda: None))
    assert not page.complaints()
    page.run("return fetch(arguments[0], {mode: 'no-cors'}).catch(() => {})", f"http://127.0.0.1:{daemon.port}/healthz")
    page.wait("a refused request", lambda: "Content Security Policy" in "".join(page.complaints()))
    page.run("const policy = trustedTypes.createPolicy('test', {createScript: (text) => text});"
             "const script = document.createElement('script');"
             "script.text = policy.createScript('window.ran = true'); document.body.append(script)")
    page.wait("a refused script", lambda: "script-src" in "".join(page.complaints()))
    assert page.run("return window.ran") is None
    page.allow("healthz")
