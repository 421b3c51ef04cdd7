"""A throwaway PostgreSQL server."""

from collections.abc import Iterator
from contextlib import contextmanager
import os
from pathlib import Path
import shutil
import subprocess
import tempfile


@contextmanager
def postgresql_server() -> Iterator[str]:
    """The URL of a server that listens only on a socket in a temporary directory."""
    binaries = _find_binaries()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def call(program: str, *arguments: str) -> None:
            command = [str(binaries / program), "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--username=optuna", "--auth=trust", "--encoding=UTF8", "--no-sync")
        settings = f"-c listen_addresses= -c unix_socket_directories={home}"
        call("pg_ctl", "start", "--wait", "--timeout=900", "--log=log", "-o", settings)
        try:
            yield f"postgresql+psycopg://optuna@/postgres?host={home}"
        finally:
            call("pg_ctl", "stop", "--wait", "--mode=immediate")


def _find_binaries() -> Path:
    if initdb := shutil.which("initdb"):
        return Path(initdb).parent
    if not shutil.which("pg_config"):
        raise ValueError("PostgreSQL is missing. On Debian: apt-get install postgresql")
    return Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
