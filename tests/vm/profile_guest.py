"""profile_guest.py TALKMAP PROGRAM: takes each kind of profile in the virtual machine, and prints them as JSON."""
import json
import os
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "live"))
from profiles import Recording, ready, release  # noqa: E402

talkmap, program = sys.argv[1:]
SCRIPT = """
import _thread, time
def never_wakes(): time.sleep(1000)
def grow(): return b"x" * 40000000
def doze(): time.sleep(0.05)
_thread.start_new_thread(never_wakes, ())
doze()
print("ready", flush=True)
while True: kept = grow(); doze()
"""


def start(*arguments):
    return ready(subprocess.Popen([program, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))


def whole_life(arguments, *flags):
    target = start(*arguments)
    recording = Recording(talkmap, [target.pid], *flags)
    release(target)
    return {"said": target.stdout.read(), "profile": recording.finish().document}


def asleep():
    target = start("crowd", "1")
    while any(") S " not in path.read_text() for path in Path(f"/proc/{target.pid}/task").glob("*/stat")):
        time.sleep(0.05)
    return Recording(talkmap, [target.pid], "--off-cpu", "--duration=500ms").finish().document


def python(*events):
    target = ready(subprocess.Popen([sys.executable, "-IS", "-c", SCRIPT], stdout=subprocess.PIPE, text=True))
    taken = {event: Recording(talkmap, [target.pid], f"--event={event}", "--duration=1s").finish().document
             for event in events}
    target.kill()
    return taken


def refusal(pid, user=0):
    return subprocess.run([talkmap, "profile", f"--pid={pid}", "--duration=1s"], capture_output=True, text=True,
                          user=user).stderr


json.dump({"split": whole_life(["split", "40"]), "rally": whole_life(["rally", "2"], "--off-cpu"), "asleep": asleep(),
           "kernel_thread": refusal(2), "unprivileged": refusal(os.getpid(), user=65534),
           "python": python("wall", "heap")}, sys.stdout)
