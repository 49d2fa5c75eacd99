"""Idles until a line on standard input tells it to `spin` for a minute or to start `threads` that sleep."""
import sys
import threading
import time

print("ready", flush=True)
for order in sys.stdin:
    if order == "threads\n":
        for _ in range(20):
            threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    elif order == "spin\n":
        end = time.monotonic() + 60
        while time.monotonic() < end:
            pass
