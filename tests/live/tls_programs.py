"""What the TLS tests need beside programs/tls_peer.*."""
import os
import subprocess

from .harness import PROGRAMS


def make_certificate_and_go_peer(folder):
    """Writes cert.pem, key.pem and go-peer, which is stripped."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=test", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=folder, check=True, capture_output=True)
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", "go-peer", PROGRAMS / "tls_peer.go"], cwd=folder, check=True,
                   env={"HOME": str(folder)} | dict(os.environ, CGO_ENABLED="0"))
