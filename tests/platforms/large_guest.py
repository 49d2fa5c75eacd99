"""large_guest.py: runs in a virtual machine with many CPUs, and prints how many of 4,000 entries an LRU map of 4,096
keeps when they come from every CPU."""
import ctypes
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

SYS_BPF, MAP_LOOKUP, MAP_UPDATE, MAP_GET_FD = 321, 1, 2, 14
LIBC = ctypes.CDLL(None)

# tools/vm alone puts this on the kernel's command line; anywhere else there may be others' traffic.
if "talkmap.vm=1" not in Path("/proc/cmdline").read_text().split():
    sys.exit("this script runs only under tools/vm")


def bpf(command, layout, *fields):
    return LIBC.syscall(SYS_BPF, command, struct.pack(layout, *fields), struct.calcsize(layout))


def use(command, table, number):
    key, value = ctypes.c_uint32(number), ctypes.c_uint64()
    return bpf(command, "IQQQ", table, ctypes.addressof(key), ctypes.addressof(value), 0) == 0


watcher = subprocess.Popen(["talkmap", "map", "--capture", "ebpf"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
assert b"capturing" in watcher.stderr.readline()
listed = json.loads(subprocess.check_output(["bpftool", "--json", "map", "show", "name", "dropped_syns"]))
table = bpf(MAP_GET_FD, "III", listed["id"], 0, 0)
for number in range(4000):
    # Each CPU takes its share of free entries for one insertion, and the last makes all the others.
    if number < os.cpu_count():
        os.sched_setaffinity(0, [number])
    assert use(MAP_UPDATE, table, number)
print(sum(use(MAP_LOOKUP, table, number) for number in range(4000)))
