"""A PostgreSQL server of the tests' own, on the loopback address."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "not-for-your-eyes"
_INITDB = shutil.which("initdb") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
)
PROGRAMS = Path(_INITDB).resolve().parent if _INITDB else None


@contextmanager
def postgres_server():
    """Yields its URL. PostgreSQL refuses to run as root."""
    user = {"user": "nobody"} if hasattr(os, "geteuid") and not os.geteuid() else {}
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, data = probe.getsockname()[1], f"{folder}/data"
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)

        def run(program, *arguments):
            command = [PROGRAMS / program, "-D", data, *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)

        run("initdb", "-U", "shop", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "-N")
        settings = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -F"
        run("pg_ctl", "-l", "log", "-o", settings, "start")
        try:
            yield f"postgresql://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
