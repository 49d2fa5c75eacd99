"""Starts programs for the TLS tests. A probe is on a file, so each runs a private copy of its TLS code."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .harness import PROGRAMS

PORTS = (8201, 8202)
SERVERS = {"blocking": "tls_peer.py blocking-server", "asyncio": "tls_peer.py asyncio-server",
           "node": "node tls_peer.js server", "go": "go-peer server"}
# Kind: the command and its connections to each port.
CLIENTS = {"blocking": ("tls_peer.py blocking-client", 1), "asyncio": ("tls_peer.py asyncio-client", 4),
           "node": ("node tls_peer.js client", 4), "go": ("go-peer client", 4), "go2": ("go-peer client2", 4),
           "both": ("tls_peer.py asyncio-both", 4), "load": ("go-peer load", 4)}


def make_certificate(folder):
    """Writes cert.pem and key.pem."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=test", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=folder, check=True, capture_output=True)


def make_certificate_and_go_peer(folder):
    """Also writes go-peer, which is stripped."""
    make_certificate(folder)
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", "go-peer", PROGRAMS / "tls_peer.go"], cwd=folder, check=True,
                   env={"HOME": str(folder)} | dict(os.environ, CGO_ENABLED="0"))


class Peers:
    """Starts programs in `inside`, the cgroup that is watched, or in `outside`."""

    def __init__(self, bench, private):
        self.bench, self.sandbox, self.private = bench, bench.sandbox, private
        self.inside, self.outside = self.sandbox.add_cgroup("inside"), self.sandbox.add_cgroup("outside")
        for path in (private / "cert.pem", private / "key.pem", PROGRAMS / "tls_peer.py", PROGRAMS / "tls_peer.js"):
            shutil.copy(path, self.sandbox.folder)

    def start(self, command, *arguments, watched=True):
        program, *words = command.split()
        if program.endswith(".py"):
            words = [sys.executable, "-IS", program, *words]
        else:
            words = [self.private / program if (self.private / program).exists() else program, *words]
        return self.sandbox.start("env", f"LD_LIBRARY_PATH={self.private}", *words, *arguments,
                                  cgroup=self.inside if watched else self.outside)

    def assert_private(self, process):
        paths = {line.split()[-1] for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()}
        probed = [Path(path) for path in paths if Path(path).name.startswith(("libssl", "libnode", "node", "go-peer"))]
        assert probed and all(path.parent == self.private for path in probed), probed

    def server(self, kind, ports=PORTS, **place):
        process = self.start(SERVERS[kind], *ports, **place)
        assert process.stdout.readline() == "listening\n"
        self.assert_private(process)
        return process

    def client(self, kind, ports=PORTS, **place):
        """Returns a function that has it make calls, and gives their number for each port."""
        command, connections = CLIENTS[kind]
        process = self.start(command, *ports, **place)

        def call(times, size=0, anew=False):
            print(times, size, *["anew"][:anew], file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
            return times * connections

        call(0)
        self.assert_private(process)
        call.pid = process.pid
        return call

    def map(self, *flags):
        return self.bench.map("--tls", *flags, cgroups=[self.inside])

    def tail(self, *flags):
        return self.bench.tail("--tls", *flags, cgroups=[self.inside])
