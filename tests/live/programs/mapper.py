"""Loads libraries on request, and says whether its own copy of one holds a breakpoint. A line in, a line out."""
import ctypes
import socket
import sys

BREAKPOINT = b"\xcc"
CLIENT_HELLO = bytes.fromhex("16 0301 002d 01 000029 0303" + "00" * 32 + "00 0002 1301 01 00")
libraries, sockets = {}, []


def is_probed(library):
    """OpenSSL's own SSL_read has its probe in another function."""
    return BREAKPOINT in ctypes.string_at(getattr(library, "SSL_free", library.SSL_read), 8)


for line in sys.stdin:
    action, *arguments = line.split()
    answer = True
    if action == "load":
        libraries.update({path: ctypes.CDLL(path) for path in arguments})
    elif action == "probed":
        answer = sum(is_probed(libraries[path]) for path in arguments)
    elif action == "listen":
        sockets.append(socket.create_server(("127.0.0.1", int(arguments[0]))))
    elif action == "connect":
        sockets.append(socket.create_connection(("127.0.0.1", int(arguments[0]))))
    elif action == "greet":
        sockets[-1].sendall(CLIENT_HELLO)
        sockets.append(sockets[0].accept()[0])
        sockets[-1].recv(len(CLIENT_HELLO))
    print(int(answer), flush=True)
