"""datagrams.py serve|ask OPTIONS, where OPTIONS is a JSON object with the function's arguments."""
import json
import socket
import sys

UDP_SEGMENT = 103


def open_socket(host):
    peer = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return peer


def serve(host, port, answer=0, group=None):
    """`answer` is a size, or "echo"."""
    peer = open_socket(host)
    peer.bind((host, port))
    if group:
        peer.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + bytes(4))
    print("listening", flush=True)
    while True:
        data, sender = peer.recvfrom(65536)
        if answer:
            peer.sendto(data if answer == "echo" else b"\xc2" * answer, sender)


def ask(host, port, size=100, times=1, sockets=1, connect=False, wait=True, segment=0, source_port=0):
    """Sends the same bytes `times` from each socket, for each line of input. The last socket stays open."""
    peer = None
    print("ready", flush=True)
    for _ in sys.stdin:
        for number in range(sockets):
            if number or not peer:
                peer = open_socket(host)
                peer.settimeout(20)
                peer.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, segment)
                if source_port:
                    peer.bind(("", source_port))
                if connect:
                    peer.connect((host, port))
            for _ in range(times):
                peer.sendto(b"\xc1" * size, (host, port))
                for _ in range(wait * (size // segment if segment else 1)):
                    peer.recv(65536)
        print("done", flush=True)


{"serve": serve, "ask": ask}[sys.argv[1]](**json.loads(sys.argv[2]))
