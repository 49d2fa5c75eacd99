"""Tokens, roles, addresses and TLS."""

import re
import socket
import ssl
import subprocess

import pytest

from api_support import TASK

ROLES = ["metrics", "viewer", "operator"]


@pytest.fixture
def refusal(talkmap, calls):
    return lambda *flags, listen="127.0.0.1:0", status=1: talkmap.refusal(
        "serve", "-r", calls, "--data", "data", "--listen", listen, *flags, status=status)


def test_tokens_are_private_distinct_kept_and_never_printed(serve):
    first = serve()
    tokens = [first.token(role) for role in ROLES]
    assert len(set(tokens)) == 3 and all(re.fullmatch("[0-9a-f]{64}", token) for token in tokens)
    assert {(first.data / f"{role}.token").stat().st_mode & 0o777 for role in ROLES} == {0o600}
    assert tokens[1] not in first.error(f"topology?token={tokens[1]}", 400)
    assert not any(token in first.stop() for token in tokens)
    (first.data / "viewer.token").unlink()
    second = serve()
    assert [second.token(role) == token for role, token in zip(ROLES, tokens)] == [True, False, True]
    second.error("whoami", 401, headers={"Authorization": f"Bearer {tokens[1]}"})


def test_token_files_are_checked(serve, refusal):
    first = serve()
    first.stop()
    viewer = first.data / "viewer.token"
    for text, mode, cause in [("", 0o600, "must hold one token"), ("short", 0o600, "must hold one token"),
                              ("a" * 20 + "\n" + "b" * 20, 0o600, "must hold one token"),
                              ("a" * 257, 0o600, "must hold one token"), ("a" * 20, 0o644, "open to other users"),
                              (first.token("operator"), 0o600, "the same token")]:
        viewer.write_text(text)
        viewer.chmod(mode)
        message = refusal()
        assert cause in message and "viewer.token" in message and first.token("operator") not in message
        assert viewer.read_text() == text
    viewer.write_text("a-token-of-my-own-choosing\n")
    viewer.chmod(0o640)
    assert serve().json("whoami", role="viewer")["role"] == "viewer"


def test_only_the_whole_token_in_the_header_counts(api):
    token = api.token("viewer")
    for value in ["", "Bearer", "Bearer ", token, f"Basic {token}", f"Bearer {token[:-1]}", f"Bearer {token}0",
                  f"Bearer {token.upper()}", "Bearer " + "a" * 5000]:
        response = api.ask("/api/v1/whoami", headers={"Authorization": value})
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, 'Bearer realm="talkmap"')
    api.error(f"whoami?token={token}&access_token={token}", 401, role=None)
    assert api.json("whoami", headers={"Authorization": f"bearer  {token}"})["role"] == "viewer"
    assert api.json("whoami")["role"] == "operator"


def test_a_viewer_starts_nothing(api):
    assert "operator token" in api.error("tasks", 403, "POST", role="viewer", body=TASK)
    assert api.json("tasks") == {"tasks": []}


def test_public_metrics_opens_nothing_else(serve):
    api = serve("--public-metrics")
    assert "traces_service_graph_request_total" in api.ask("/metrics", role=None).text
    api.error("nodegraph", 401, role=None)


def test_unknown_routes_and_methods(api):
    for path in ["/nothing", "tasks/", "tasks//stop", "edges/a/b/series", "/../viewer.token", "tasks/" + "a" * 999]:
        api.error(path, 404)
        api.error(path, 401, role=None)
    assert "NUL" in api.error("topology%00more", 400)
    response = api.ask("/api/v1/tasks", "DELETE")
    assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD, POST")
    api.error("tasks/1/stop", 405)


@pytest.mark.parametrize("listen", ["7117", "127.0.0.1", "127.0.0.1:65536", ":-1", "::1:80", "[::1]", "a.b:80"])
def test_a_bad_address_is_a_bad_flag(refusal, listen):
    assert "--listen" in refusal(listen=listen, status=2)


def test_a_taken_port(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(listen=f"127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.parametrize("listen, host", [("[::1]:0", "::1"), ("localhost:0", "127.0.0.1")])
def test_loopback_needs_no_warning(serve, listen, host):
    try:
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError:
        pytest.skip(f"this machine has no {host}")
    api = serve(listen=listen)
    assert api.address[0] == host and api.json("/healthz", role=None) == {"status": "ok", "clients_cut_off": 0}
    assert "warning:" not in api.stop()


def test_other_addresses_get_a_warning(binary, calls, tmp_path):
    """In a network namespace of its own, where no other machine can reach it."""
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("user namespaces are not allowed")
    with subprocess.Popen([*isolated, binary, "serve", "-r", calls, "--data", tmp_path / "data", "--listen", ":0"],
                          stderr=subprocess.PIPE, text=True) as process:
        first_line = process.stderr.readline()
        process.kill()
    assert "not loopback" in first_line and "--tls-cert" in first_line


def make_certificate(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


def test_tls(serve, tmp_path):
    certificate, key = make_certificate(tmp_path, "one")
    api = serve("--tls-cert", certificate, "--tls-key", key, tls=ssl.create_default_context(cafile=certificate))
    with api.raw(api.head("GET /healthz")) as plain, api.raw():
        assert not plain.recv(100).startswith(b"HTTP")
        assert api.json("topology")["edges"][0]["calls"] == 3
    api.error("tasks", 413, "POST", body=b" " * (2 << 20))
    assert "https://" in api.messages


def test_tls_faults_are_named(refusal, tmp_path):
    (certificate, key), (_, other_key) = make_certificate(tmp_path, "one"), make_certificate(tmp_path, "other")
    locked, damaged = tmp_path / "locked.key", tmp_path / "damaged.crt"
    subprocess.run(["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:word", "-out", locked], check=True)
    damaged.write_text(certificate.read_text()[:200])
    empty = tmp_path / "empty.key"
    empty.write_text("".join(line for line in key.read_text().splitlines(True) if line.startswith("-")))
    assert "go together" in refusal("--tls-cert", certificate, status=2)
    for files, cause in [(("absent", key), "--tls-cert: cannot read absent: No such file"),
                         ((key, certificate), "not the right PEM file"), ((certificate, other_key), "not the key of"),
                         ((certificate, locked), "passphrase"), ((damaged, key), "END CERTIFICATE"),
                         ((certificate, empty), "cannot use the certificate")]:
        assert cause in refusal("--tls-cert", files[0], "--tls-key", files[1])
