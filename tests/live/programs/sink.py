"""sink.py close|exit PORT: listens, and has reader.py read each connection and answer nothing. That then closes
the socket, or exits with it open."""
import os
import socket
import sys
from pathlib import Path

READER = """import os, sys
peer = int(sys.argv[2])
while os.read(peer, 100):
    print("read", flush=True)
if sys.argv[1] == "close":
    os.close(peer)
os._exit(0)
"""

Path("reader.py").write_text(READER)
listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
print("listening", flush=True)
while True:
    peer = listener.accept()[0]
    peer.set_inheritable(True)
    wait, release = os.pipe()
    if not os.fork():
        os.close(release)
        os.read(wait, 1)  # until it is alone in holding the socket
        os.execv(sys.executable, [sys.executable, "-IS", "reader.py", sys.argv[1], str(peer.fileno())])
    peer.close()
    os.close(release)
    os.wait()
    print("done", flush=True)
