"""rings_guest.py: runs in a virtual machine with many CPUs, makes calls whose two ends wander over all of them while
talkmap is stopped, and prints the map."""
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

# tools/vm alone puts this on the kernel's command line; anywhere else there may be others' traffic.
if "talkmap.vm=1" not in Path("/proc/cmdline").read_text().split():
    sys.exit("this script runs only under tools/vm")

watcher = subprocess.Popen(["talkmap", "map", "--capture", "ebpf", "--format", "json", "--buffer-size", "64M"],
                           stderr=subprocess.PIPE)
assert b"capturing" in watcher.stderr.readline()
watcher.send_signal(signal.SIGSTOP)
listener = socket.create_server(("127.0.0.1", 8000))
client, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
for number in range(200):
    for cpu, sender, receiver, message in (
            (number, client, server, b"GET / HTTP/1.1\r\n\r\n"),
            (3 * number + 1, server, client, b"HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n")):
        os.sched_setaffinity(0, [cpu % os.cpu_count()])
        sender.send(message)
        receiver.recv(100)
watcher.send_signal(signal.SIGCONT)
watcher.send_signal(signal.SIGINT)
sys.exit(watcher.wait())
