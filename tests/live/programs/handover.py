"""handover.py thread|exec|pass PORT: connects, and has another thread or program make the call."""
import os
import socket
import sys
import threading
from pathlib import Path


def call(peer):
    peer.sendall(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n")
    while not peer.recv(4096).endswith(b"xx"):
        pass
    print("called", flush=True)
    sys.stdin.read()


def call_under_another_name(port):
    Path("/proc/thread-self/comm").write_text("pool-worker-1")
    call(socket.create_connection(("127.0.0.1", port)))


def become_heir(mode, held):
    Path("heir.py").write_text(Path(__file__).read_text())
    held.set_inheritable(True)
    os.execv(sys.executable, [sys.executable, "-IS", "heir.py", mode, str(held.fileno())])


def main(mode, number):
    if mode == "thread":
        threading.Thread(target=call_under_another_name, args=[number]).start()
    elif mode == "exec":
        become_heir("inherit", socket.create_connection(("127.0.0.1", number)))
    elif mode == "pass":
        near, far = socket.socketpair(type=socket.SOCK_DGRAM)
        if not os.fork():
            become_heir("receive", far)
        with socket.create_connection(("127.0.0.1", number)) as peer:
            socket.send_fds(near, [b"."], [peer.fileno()])
        near.send(b".")  # only now is the heir alone in holding it
        os.wait()
    elif mode == "inherit":
        call(socket.socket(fileno=number))
    else:
        far = socket.socket(fileno=number)
        peer = socket.socket(fileno=socket.recv_fds(far, 1, 1)[1][0])
        far.recv(1)
        call(peer)


main(sys.argv[1], int(sys.argv[2]))
