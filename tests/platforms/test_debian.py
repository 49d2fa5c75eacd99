"""The README's commands and the release files, each in a fresh Debian."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from debian import bootstrap
from live.harness import Bench
from live.profiles import Recording, ready, release
from live.tls_programs import make_certificate_and_go_peer
from sandbox import Sandbox, obstacle

pytestmark = pytest.mark.skipif(obstacle(), reason=str(obstacle()))

# The folder becomes the root of a new mount namespace, which takes its mounts with it when it ends.
ENTER = """
mount --bind "$0" "$0"
mkdir -p "$0/run/netns"
for folder in /proc /sys /dev /run/netns; do [ ! -d $folder ] || mount --rbind $folder "$0$folder"; done
cd "$0" && mount --move . /
exec chroot . env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 TERM=xterm "$@"
"""
# How this machine reaches its packages.
NETWORK = ["/etc/resolv.conf", "/etc/hosts"]


class System:
    def __init__(self, release, folder):
        self.root = folder / "root"
        subprocess.run(["cp", "--archive", bootstrap(release, "apt"), self.root], check=True)
        for path in NETWORK:
            shutil.copyfile(path, self.root / path[1:])
        self.wrapper = ["unshare", "--mount", "sh", "-ec", ENTER, self.root]

    def run(self, script):
        result = subprocess.run([*self.wrapper, "sh", "-ec", script], stdin=subprocess.DEVNULL, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert result.returncode == 0, result.stdout[-20000:]
        return result.stdout

    def copy(self, checkout):
        names = subprocess.check_output(["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=checkout)
        subprocess.run(["cpio", "--quiet", "-pdm", self.root / "talkmap"], input=names, cwd=checkout, check=True)


@pytest.fixture
def system(request, tmp_path):
    yield System(request.param, tmp_path)
    shutil.rmtree(tmp_path / "root")


@pytest.fixture(scope="module")
def archive(checkout):
    return subprocess.check_output([checkout / "tools/release"], text=True).strip()


@pytest.fixture(scope="module")
def tls_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    make_certificate_and_go_peer(folder)
    return folder


@pytest.mark.parametrize("system", [12, 13], indirect=True)
def test_the_readme_commands(system, checkout):
    system.copy(checkout)
    assert re.search(r"orders\.py +-> payments\.py:9002 +http1", system.run("cd /talkmap; tools/run"))
    # The registry of npm, where this machine has one of its own.
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    trust = os.environ.get("NODE_EXTRA_CA_CERTS")
    if trust:
        shutil.copyfile(trust, system.root / "trusted.pem")
    system.run(f"cd /talkmap; {'NODE_EXTRA_CA_CERTS=/trusted.pem' * bool(trust)} npm_config_registry={registry} "
               "tools/test quick")


@pytest.mark.parametrize("system", [12], indirect=True)
def test_without_apt_it_stops_with_the_list(system, checkout):
    system.copy(checkout)
    said = system.run("rm /usr/bin/apt-get; cd /talkmap; tools/run map -r none || echo exit $?")
    assert "there is no apt here" in said and "libllhttp-dev" in said and said.endswith("exit 1\n")
    assert "not found" not in said


@pytest.mark.parametrize("system", [12, 13], indirect=True)
def test_the_deb_installs(system, binary):
    subprocess.run(["cpack", "--config", binary.with_name("CPackConfig.cmake"), "-B", system.root / "tmp"], check=True)
    system.run("apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq /tmp/talkmap_*.deb")
    assert "Capture that will be used: ebpf" in system.run("talkmap doctor")


@pytest.mark.parametrize("system", [11, 12, 13], indirect=True)
def test_the_archive_needs_nothing_installed(system, archive, profiled, tls_folder):
    subprocess.run(["tar", "--extract", "--file", archive, "--directory", system.root / "opt"], check=True)
    system.run("ln -s /opt/talkmap-*/bin/talkmap /usr/local/bin/talkmap")
    talkmap = Path("/usr/local/bin/talkmap")
    with Sandbox() as sandbox:
        for name in ("cert.pem", "key.pem", "go-peer"):
            shutil.copy(tls_folder / name, sandbox.folder)
        assert sandbox.start("./go-peer", "server", 8203).stdout.readline() == "listening\n"
        caller = sandbox.start("./go-peer", "client", 8203)
        bench = Bench(sandbox, talkmap, "ebpf")
        bench.server(8000)
        client = bench.client(8000)
        with bench.map("--tls", "--unix-payload", wrapper=system.wrapper) as topology:
            print("1 0", file=caller.stdin, flush=True)
            assert caller.stdout.readline() == "done\n"
        assert topology.edge(8203, tls=True, protocol="http1")["calls"] and not topology.capture["unseen"]

        bench.capture = "pcap"
        with bench.tail("--uri", "/latin", wrapper=system.wrapper) as samples:
            client.call("/latin", "POST", "cafe", {"Content-Type": "text/plain; charset=IBM037"})
        assert samples[0]["request"]["body"] == b"cafe".decode("cp037")

        daemon = bench.watch("serve", "--data", "/tmp/data", "--listen", "127.0.0.1:0", wrapper=system.wrapper)
        client.call()
        port = re.search(r"listening on \S+:(\d+)", daemon.log.read_text())[1]
        asked = system.run(f"sleep 3; /usr/local/bin/talkmap map --since 1m --format json "
                           f"--daemon http://localhost:{port} --token-file /tmp/data/viewer.token")
        daemon.stop()
        assert [edge["calls"] for edge in json.loads(asked)["edges"] if edge["port"] == 8000] == [1]

        target = ready(sandbox.start(profiled, "split", 40))
        recording = Recording(talkmap, [target.pid], wrapper=system.wrapper)
        release(target)
        assert recording.finish().count("main", "heavy")
