"""tls_files_guest.py LIBSSL: runs in the virtual machine, where --tls may go without a cgroup. For each scope it
prints which processes' libraries were probed, as JSON."""
import contextlib
import json
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

MAPPER = Path(__file__).resolve().parent.parent / "live/programs/mapper.py"
OVERLAY = ("mkdir -p root && mount -t tmpfs none root && mkdir root/upper root/work root/lib && mount -t overlay none "
           'root/lib -o lowerdir=image,upperdir=root/upper,workdir=root/work && exec "$@"')
CONTAINER = ["/usr/bin/unshare", "--mount", "sh", "-c", OVERLAY, "sh"]
PORT = 8443


class Mapper:
    def __init__(self, name, wrapper=()):
        self.library = name if "/" in name else shutil.copy(sys.argv[1], f"./{name}.so")
        self.process = subprocess.Popen([*wrapper, sys.executable, "-IS", MAPPER], text=True, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE)
        self.ask("load", self.library)

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def probed(self):
        return self.ask("probed", self.library)

    def wait_until_probed(self):
        while not self.probed():
            time.sleep(0.05)
        return self


def files_held(pid):
    """The names of those that are open for reading, as a probed one is."""
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if link.lstat().st_mode & stat.S_IRUSR:
                names.append(link.readlink().name)
    return names


def watch(mappers, flags, meanwhile=dict):
    talkmap = subprocess.Popen(["talkmap", "map", "--tls", *map(str, flags)], text=True, stdout=subprocess.DEVNULL,
                               stderr=subprocess.PIPE)
    log = talkmap.stderr.readline()
    assert log.startswith("talkmap: capturing"), log + talkmap.stderr.read()
    late = meanwhile()
    probed = [name for name, mapper in (mappers | late).items() if mapper.probed()]
    files = files_held(talkmap.pid)
    talkmap.send_signal(signal.SIGINT)
    assert talkmap.wait() == 0, talkmap.stderr.read()
    for mapper in late.values():
        mapper.process.communicate()
    return {"probed": sorted(probed), "files": files, "left": sum(mapper.probed() for mapper in mappers.values())}


def late_client():
    stranger, client = Mapper("late-stranger"), Mapper("late-client")
    client.ask("connect", PORT)
    return {"late-stranger": stranger, "late-client": client.wait_until_probed()}


def main():
    Path("image").mkdir()
    shutil.copy(sys.argv[1], "image/shared.so")
    mappers = {"server": Mapper("server"), "apart": Mapper("apart", ["/usr/bin/unshare", "--net"]),
               "one": Mapper("root/lib/shared.so", CONTAINER), "other": Mapper("root/lib/shared.so", CONTAINER)}
    mappers["server"].ask("listen", PORT)
    print(json.dumps({
        "machine": watch(mappers, [], lambda: {"late": Mapper("late").wait_until_probed()}),
        "port": watch(mappers, ["--port", PORT], late_client),
        "netns": watch(mappers, ["--netns", f"/proc/{mappers['apart'].process.pid}/ns/net"]),
    }))


main()
