"""profiled.py MODE: says "ready", and runs until it is killed. A comment marks each line that a test looks for."""
import asyncio
import ctypes
import os
import sys
import threading
import time
import zlib


def spin(turns):
    while turns: turns -= 1  # noqa: E701  spins


def heavy():
    spin(60000)  # calls spin


def produce():
    while True:
        yield spin(20000)


class Größe:
    def __init__(self):
        heavy()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(one, other):
    spin(20000)
    return 0


def pack(data=os.urandom(50000)):
    zlib.compress(data)


async def handle(items):
    Größe()
    next(items)
    ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), 2, 1, compare)
    pack()
    await asyncio.sleep(0.001)


async def serve():
    items = produce()
    while True:
        await handle(items)


def 等待(begun):
    begun.set()
    time.sleep(1000)  # never wakes


def mixed():
    asyncio.run(serve())


def descend(depth):
    return descend(depth - 1) if depth else spin(10 ** 12)


def deep():
    descend(400)


def churn():
    """Each function is freed at once, and the next takes its address. Only those named `slow` take time."""
    while True:
        for name, body in ("slow", "spin(20000)"), ("idle", "time(20000)"):
            names = {"spin": spin, "time": int}
            exec(f"def {name}_{os.urandom(4).hex()}(): {body}", names)
            names.popitem()[1]()


def remember(kept):
    kept.append(b"x" * 200000)


def leak():
    kept = []
    for _ in range(500):
        remember(kept)
        time.sleep(0.01)


if __name__ == "__main__":
    waiting = threading.Event()
    threading.Thread(target=等待, args=[waiting], daemon=True).start()
    waiting.wait()
    print("ready", flush=True)
    globals()[sys.argv[1]]()
