"""A real PostgreSQL server, from Debian's package, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.servers import find_free_port

PASSWORD = "s3cret p@ss:word"


@contextmanager
def serve_postgres():
    """Yields the URL of a database whose user `coterie` logs in with PASSWORD."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    assert found, "PostgreSQL is missing: run .ci/install/dashboards.sh"
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run(program, *arguments):
            command = [found[-1] / program, "--pgdata=data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        Path(directory, "password").write_text(PASSWORD)
        login = ["--username=coterie", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        port = find_free_port()
        settings = f"-h 127.0.0.1 -p {port} -k '' -c timezone=America/Lima"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={settings}")
        try:
            yield f"postgresql://coterie@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
