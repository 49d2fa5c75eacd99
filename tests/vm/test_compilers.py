"""The programs that clang 19 makes load on each kernel, and the core asks for nothing newer than Linux 5.15. The other
tests here run those of the default compiler, which on Debian 12 is clang 14."""
import re
import subprocess
from pathlib import Path

import pytest

from kernels import KERNELS

# Each flag brings in programs or loops that the verifier otherwise skips.
LOAD_ALL = """
mount -t bpf bpf /sys/fs/bpf
talkmap map --capture ebpf --format json --duration 1ms --tls --unix-payload --traces \
    --pid 1 --cgroup /sys/fs/cgroup --netns /proc/1/ns/net
for object; do bpftool prog loadall "$object" "/sys/fs/bpf/$(basename "$object" .o)"; done
"""
# The kernel shows a program without the code that its settings rule out.
DUMP_CORE = """
talkmap map --capture ebpf --traces --pid 1 >/dev/null 2>log &
until grep -q talkmap: log; do sleep 1; done
for id in $(bpftool prog show | grep -o '^[0-9]*'); do bpftool prog dump xlated id "$id"; done
"""
LAST_HELPER_OF_5_15 = "task_pt_regs"
# What the verifier puts in place of a map's helpers, and of get_smp_processor_id.
STAND_IN = re.compile(r"_(lookup|update|delete)_elem$|^get_raw_cpu_id$")


def in_machine(checkout, binary, kernel, script, *files):
    result = subprocess.run([checkout / "tools/vm", f"--program={binary}", "--program=bpftool",
                             *(f"--file={path}" for path in files), kernel, "sh", "-ec", script, "sh", *files],
                            capture_output=True, text=True, cwd="/tmp")
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("kernel", KERNELS)
def test_clang_19(checkout, kernel):
    folder = checkout / "build-clang19"
    assert b"clang version 19" in (folder / "bpf/sockets.debug.o").read_bytes()
    objects = [folder / "bpf" / path.name.replace(".bpf.c", ".o") for path in checkout.glob("bpf/*.bpf.c")]
    result = in_machine(checkout, folder / "talkmap", kernel, LOAD_ALL,
                        *(path for path in objects if path.name != "sockets.o"))
    assert re.search(r'"unseen":\s*\[\]', result.stdout), result.stdout + result.stderr


@pytest.mark.xdist_group("6.1")
def test_the_core_and_unix_sockets_need_only_5_15(checkout, binary):
    """6.1 loads the programs that 5.15 would, since both lack the tracepoints of 6.3."""
    dump = in_machine(checkout, binary, "6.1", DUMP_CORE).stdout
    helpers = re.findall(r"\tFN\((\w+)", Path("/usr/include/linux/bpf.h").read_text())
    old = helpers[:helpers.index(LAST_HELPER_OF_5_15) + 1]
    called = {re.sub(r"^bpf_|_tracing$", "", name) for name in re.findall(r"\(85\) call (\w+)#", dump)}
    assert "on_buffer_consumed" in dump and "ringbuf_reserve" in called
    assert {name for name in called if not STAND_IN.search(name)} <= set(old)
    # bpf_loop is inlined, and leaves only its callback's address. A kernel function has no number.
    assert "subprog[" not in dump and "kernel-function" not in dump
    # Signed division and the other instructions of the fourth version came with 6.6.
    assert "-mcpu=v3" in (binary.parent / "bpf/compile_flags.txt").read_text()
