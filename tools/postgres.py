"""A PostgreSQL of the sandbox's own, for the demo and the benchmark."""
import glob
from collections.abc import Collection
from pathlib import Path

from sandbox import Sandbox, SandboxError, wait_until

ADDRESS = ["-h", "127.0.0.1", "-U", "postgres"]
# In namespaces of its own, so that its files and its shared memory go with it, however it ends.
SERVER = """set -e
mount -t tmpfs -o "uid=$(id -u postgres),mode=700" none /var/lib/postgresql
cd /var/lib/postgresql
as_owner="setpriv --reuid=postgres --regid=postgres --clear-groups"
$as_owner "$0/initdb" --no-sync --locale=C -A trust -D shop >/dev/null
exec $as_owner "$0/postgres" -D "$PWD/shop" -k "" --log_min_messages=panic --dynamic_shared_memory_type=sysv
"""


def start_postgresql(sandbox: Sandbox, cpus: Collection[int] = ()) -> Path:
    """Listens on the usual port, and asks for no password. Returns the folder of its programs."""
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb")
    if not found:
        raise SandboxError("the Debian package postgresql is not installed")
    programs = Path(max(found)).parent
    sandbox.start("unshare", "--ipc", "--mount", "--propagation=private", "sh", "-c", SERVER, programs, cpus=cpus)
    sandbox.wait_for_listener(5432)
    wait_until("PostgreSQL", lambda: sandbox.start(programs / "pg_isready", *ADDRESS).wait() == 0)
    return programs
