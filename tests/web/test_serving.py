"""The daemon gives the page's files to anybody, under a policy that allows nothing else."""
import contextlib
from http.client import HTTPConnection

import pytest

TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def fetch(daemon, path, method="GET"):
    with contextlib.closing(HTTPConnection("127.0.0.1", daemon.port, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.headers, response.read()


def test_every_file_is_open_and_nothing_else(daemon, checkout):
    web = checkout / "src/web"
    files = {f"/{file.relative_to(web)}": file for file in web.rglob("*") if file.suffix in TYPES}
    for path, file in (files | {"/": web / "index.html", "/?from=ticket": web / "index.html"}).items():
        status, headers, body = fetch(daemon, path)
        assert (status, headers.get_content_type(), body) == (200, TYPES[file.suffix], file.read_bytes())
        assert headers["X-Content-Type-Options"] == "nosniff"
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert fetch(daemon, "/", "HEAD")[::2] == (200, b"")
    assert fetch(daemon, "/", "POST")[0] == 405
    for path in ("/package.json", "/app", "/app/", "/../operator.token", "/api/v1/topology"):
        assert fetch(daemon, path)[0] == 401


@pytest.mark.parametrize("script, complaint", [
    ("document.head.append(Object.assign(document.createElement('style'), {textContent: 'p {}'}))", "style-src"),
    ("try { document.body.innerHTML = '<b>' } catch {}", "TrustedHTML"),
    ("console.error('broken')", "broken"),
])
def test_the_policy_holds_and_the_harness_hears_of_it(page, daemon, script, complaint):
    page.open(daemon)
    page.run(script)
    page.wait(complaint, lambda: complaint in "".join(page.complaints()))
