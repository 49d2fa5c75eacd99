"""Other Debian releases and architectures as folders, from the Debian source that this machine's apt uses."""
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "talkmap"
SUITES = {11: "bullseye", 12: "bookworm", 13: "trixie"}


class Failure(Exception):
    """A machine could not be made, or did not finish."""


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise Failure(f"{command[0]} failed: {result.stderr.strip()[-3000:]}")
    return result.stdout


def packages_for(purpose: str) -> list[str]:
    lines = [line.split() for line in Path(__file__).with_name("packages.txt").read_text().splitlines()]
    return [name for line in lines if line[0] == purpose for name in line[1:]]


def configured_source() -> str:
    sources = output_of("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not sources:
        raise Failure("apt has no Debian source: run apt-get update")
    return sources[0]


def bootstrap(release: int, variant: str, packages: Sequence[str] = (), architecture: str = "amd64") -> Path:
    """Returns a root folder, which is made once and must not be changed. The variant `apt` is a fresh system, and
    `extract` is the packages and what they depend on, only unpacked."""
    digest = hashlib.sha256(" ".join([variant, *sorted(packages)]).encode()).hexdigest()[:12]
    root = CACHE / "roots" / f"{release}-{architecture}-{digest}"
    if root.exists():
        return root
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        made = Path(name, "root")
        output_of("mmdebstrap", f"--variant={variant}", f"--architectures={architecture}", "--skip=check/qemu",
                  *(f"--include={package}" for package in packages), SUITES[release], made, configured_source())
        # A linker that is given this folder as its sysroot would follow an absolute link out of it.
        for link in made.rglob("*") if variant == "extract" else ():
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(made / target.relative_to("/"), link.parent))
        try:
            made.rename(root)
        except OSError:
            if not root.exists():  # else another run was quicker
                raise
    return root


def arm64_system() -> Path:
    """The sysroot that talkmap is cross-compiled against, with what the tests run beside it."""
    libraries = [name for name in packages_for("build") if name.endswith("-dev")]
    return bootstrap(12, "extract", [*libraries, "busybox-static", "python3", "bpftool", "util-linux"], "arm64")
