"""TLS that a key log opens."""
import struct
import subprocess

import pytest

from .harness import Bench
from .three_ways import read, recording, three_ways, totals
from .tls_programs import make_certificate

NGINX = """daemon off; master_process off; pid nginx.pid; error_log /dev/null; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
       scgi_temp_path .; ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.2 TLSv1.3;
       server { listen 127.0.0.1:8443 ssl; ssl_ecdh_curve secp384r1; root .; location /busy { return 503 "busy"; } } }
"""
URL = "https://127.0.0.1:8443"
SUITES = [["--tls-max", "1.2", "--ciphers", f"ECDHE-ECDSA-{name}"]
          for name in ("AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305")]
SUITES += [["--tls13-ciphers", f"TLS_{name}"]
           for name in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256")]
REQUEST = r"printf 'GET /busy HTTP/1.1\r\nHost: a\r\n%b\r\n'"


@pytest.fixture
def keys(sandbox):
    """Also starts nginx, whose curve makes a TLS 1.3 client say hello twice."""
    make_certificate(sandbox.folder)
    (sandbox.folder / "nginx.conf").write_text(NGINX)
    (sandbox.folder / "large").write_bytes(b"x" * 300000)
    sandbox.start("nginx", "-p", ".", "-c", "nginx.conf", "-e", "/dev/null")
    sandbox.wait_for_listener(8443)
    (sandbox.folder / "keys").touch()
    return sandbox.folder / "keys"


def curl(sandbox, *arguments):
    sandbox.run("env", "SSLKEYLOGFILE=keys", "curl", "-sk", *arguments)


def connect(sandbox, keys):
    return sandbox.start("sh", "-c", f"exec openssl s_client -quiet -keylogfile {keys} -connect 127.0.0.1:8443 2>&1")


def ask(client):
    print("GET /busy HTTP/1.1\nHost: a\n", file=client.stdin, flush=True)
    for line in iter(client.stdout.readline, "\n"):
        assert line


def reasons(topology):
    return {edge.get("tls_unread") for edge in topology.edges if edge["port"] == 8443}


def test_each_suite_with_resumption_and_key_updates(sandbox, binary, keys):
    with three_ways(sandbox, binary, "--keylog", keys) as recorded:
        for suite in SUITES:
            curl(sandbox, *suite, "-H", "Connection: close", f"{URL}/large", f"{URL}/busy")
        # GnuTLS, which no probe reads. It connects twice, and sends a KeyUpdate for the line ^rekey^.
        sandbox.run("bash", "-c",
                    f"{{ {REQUEST} ''; echo ^rekey^; {REQUEST} 'Connection: close\\r\\n'; }}"
                    " | SSLKEYLOGFILE=keys gnutls-cli --insecure --resume --inline-commands 127.0.0.1:8443")
    for topology in recorded.topologies:
        assert totals(topology, "http1")["status"] == {"200": 6, "503": 8}
        assert all(edge["tls"] for edge in topology.edges if edge["protocol"] == "http1")
        topology.assert_exact()
    assert keys.read_text().split()[-1] not in str(recorded.topologies[0].document)


def test_a_connection_older_than_the_run(sandbox, binary, keys):
    old = connect(sandbox, keys)
    ask(old)
    with Bench(sandbox, binary, "ebpf").map("--keylog", keys) as topology:
        ask(old)
    assert reasons(topology) == {"its handshake was not captured"}


def test_a_key_that_is_logged_late(sandbox, binary, keys):
    with Bench(sandbox, binary, "ebpf").map("--keylog", keys) as topology:
        ask(connect(sandbox, "late"))
        keys.write_text(keys.with_name("late").read_text())
    topology.edge(8443, status={"503": 1})


def with_secrets(capture, text):
    """A pcapng file that begins with a block of secrets."""
    subprocess.run(["editcap", "--inject-secrets", f"tls,{text}", capture, capture.with_suffix(".pcapng")], check=True)
    return capture.with_suffix(".pcapng")


def without_a_late_packet(capture):
    """Leaves out the last large one."""
    data, at, packets = capture.read_bytes(), 24, []
    while at < len(data):
        packets.append(data[at:(at := at + 16 + struct.unpack_from("=I", data, at + 8)[0])])
    packets.remove([packet for packet in packets if len(packet) > 300][-1])
    capture.with_name("gap.pcap").write_bytes(data[:24] + b"".join(packets))
    return capture.with_name("gap.pcap")


def test_secrets_in_a_capture_and_each_reason(sandbox, binary, keys):
    with recording(sandbox) as capture:
        curl(sandbox, f"{URL}/busy", "-H", f"X-Long: {'x' * 900}")
    assert read(binary, with_secrets(capture, keys)).edge(8443, tls=True, status={"503": 1})

    other = keys.with_name("other")
    other.touch()
    assert reasons(read(binary, capture, "--keylog", other)) == {"the key log has no key for it"}
    other.write_text("".join(f"{line[:-8]}00000000\n" for line in keys.read_text().splitlines()))
    assert reasons(read(binary, capture, "--keylog", other)) == {"its key in the key log does not fit"}
    topology = read(binary, without_a_late_packet(capture), "--keylog", keys)
    assert reasons(topology) == {"a gap in the capture ended its decryption"} and topology.capture["gaps"] == 1
    topology.edge(8443, unanswered=0)

    with recording(sandbox) as capture:
        curl(sandbox, "--tls-max", "1.2", "--ciphers", "ECDHE-ECDSA-AES128-SHA256", f"{URL}/busy")
    assert reasons(read(binary, capture, "--keylog", keys)) == {"its cipher is neither AES-GCM nor ChaCha20"}


def test_a_key_log_that_is_missing(binary, tmp_path):
    result = subprocess.run([binary, "map", "-r", "/dev/null", "--keylog", tmp_path / "no"], capture_output=True,
                            text=True)
    assert result.returncode == 1 and "cannot read the key log" in result.stderr
