import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from support import require

pytest.register_assert_rewrite("publishing.databases")

from publishing.databases import Postgres, Sqlite  # noqa: E402


@pytest.fixture(autouse=True)
def _no_other_server(monkeypatch, tmp_path):
    """Whatever a test leaves out of an address must not lead to the developer's own server or passwords."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGHOST", str(tmp_path))
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "no-passwords"))


@pytest.fixture(scope="session")
def socket_folder():
    """A PostgreSQL server of our own, on a socket in this folder. Only the role `shop` needs no password."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(require(debian[-1] if debian else shutil.which("initdb"), "PostgreSQL")).parent
    # The server refuses to be root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    # pytest's own are private, and too long for a socket.
    with tempfile.TemporaryDirectory(prefix="pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(
                command,
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
                env={"LC_ALL": "C"},
            )

        run("initdb", "-U", "shop", "-A", "trust", "-E", "UTF8", "--no-sync")
        Path(folder, "data/pg_hba.conf").write_text(
            "local all shop trust\nlocal all all scram-sha-256\n"
        )
        run(
            "pg_ctl",
            "start",
            "-w",
            "-l",
            "log",
            "-o",
            f"-k {folder} -c listen_addresses='' -c fsync=off",
        )
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def postgres(shop, socket_folder):
    name = f"shop_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(
        host=socket_folder, port=5432, user="shop", dbname="postgres", autocommit=True
    ) as server:
        server.execute(f"create database {name}")
    return Postgres(shop, f"postgresql://shop@{quote(socket_folder, safe='')}/{name}")


@pytest.fixture
def sqlite(shop):
    return Sqlite(shop, shop.folder / "shop.sqlite")


@pytest.fixture(params=["postgres", "sqlite"])
def database(request):
    return request.getfixturevalue(request.param)
