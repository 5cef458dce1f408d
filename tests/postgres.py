"""A real PostgreSQL server for tests and benchmarks, on a private socket."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
from psycopg import sql

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.postgres.store import PostgresStore
from tests.requirements import require

SUPERUSER = "postgres"
OWNER = "admin"
"""The role that owns each database. Like a managed server's, it is not a superuser."""
_SECONDS_TO_START = 120


def programs_folder():
    """The folder of the server's programs. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    require(found, "PostgreSQL, which .ci/run installs")
    return Path(found).resolve().parent


class Server:
    """Use it as a context manager. `settings` are PostgreSQL's, such as `fsync="on"`.

    With `tcp`, it also listens on `port` of 127.0.0.1.
    """

    def __init__(self, *, tcp=False, **settings):
        self._programs = programs_folder()
        self.folder = Path(tempfile.mkdtemp(prefix="pg"))  # Short: a socket's path is limited.
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self.socket = self.folder / f".s.PGSQL.{self.port}"
        self.process = None
        self._settings = {
            "listen_addresses": "127.0.0.1" if tcp else "",
            "unix_socket_directories": self.folder,
            "port": self.port,
            "fsync": "off",
        } | settings
        self._numbers = itertools.count()
        self._has_template = False
        self._how_to_run = {"cwd": self.folder, "env": {"HOME": str(self.folder), "LC_ALL": "C"}}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "postgres")
            self._how_to_run["user"] = "postgres"

    def __enter__(self):
        options = ["--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [self._programs / "initdb", *options, f"--username={SUPERUSER}", "data"],
            check=True,
            stdout=subprocess.DEVNULL,
            **self._how_to_run,
        )
        self.start()
        self.add_role(OWNER)
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Start the server, or start it again, and wait until it takes connections."""
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", *settings],
                stdout=log,
                stderr=log,
                **self._how_to_run,
            )
        deadline = time.monotonic() + _SECONDS_TO_START
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
                return
            time.sleep(0.02)
        self.stop()
        raise RuntimeError(f"PostgreSQL did not start:\n{(self.folder / 'log').read_text()}")

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def kill(self):
        """End every process of the server at once, as a crash would."""
        self.process.send_signal(signal.SIGSTOP)  # So that it starts no more of them.
        children = psutil.Process(self.process.pid).children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.process.kill()
        self.process.wait()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                while child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.005)

    def url(self, role=SUPERUSER, database="postgres"):
        host = quote(str(self.folder), safe="")
        return f"postgresql://{quote(role, safe='')}@/{database}?host={host}&port={self.port}"

    def execute(self, statement):
        """Run a statement as the superuser."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def add_role(self, role):
        with suppress(psycopg.errors.DuplicateObject):
            self.execute(sql.SQL("CREATE ROLE {} LOGIN").format(sql.Identifier(role)))

    @contextmanager
    def database(self, *, schema=True):
        """A new database, which is empty unless it has the `schema`."""
        if schema and not self._has_template:
            self.execute(f"CREATE DATABASE with_schema OWNER {OWNER}")
            with closing(PostgresStore.open(self.url(OWNER, "with_schema"))) as store:
                store.migrate()
            self._has_template = True
        database = TeamDatabase(self, f"team{next(self._numbers)}")
        template = "with_schema" if schema else "template0"
        self.execute(f"CREATE DATABASE {database.name} OWNER {OWNER} TEMPLATE {template}")
        try:
            yield database
        finally:
            database.close()
            if self.process.poll() is None:
                self.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


class TeamDatabase:
    """One team's database. What it opens is closed when the test ends."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self._opened = []

    def url(self, role=OWNER):
        return self.server.url(role, self.name)

    def add_member(self, role, *projects):
        """Make a login role, give it these projects, and return its URL."""
        self.server.add_role(role)
        with closing(PostgresStore.open(self.url())) as store:
            for project in projects:
                store.members.grant(role, project)
        return self.url(role)

    def archive(self, role=OWNER, folder=None):
        self._opened.append(Archive.open_team(self.url(role), folder))
        return self._opened[-1]

    def connect(self, role=OWNER):
        """A plain psycopg connection, in autocommit mode."""
        options = "-c search_path=fieldterm"
        self._opened.append(psycopg.connect(self.url(role), autocommit=True, options=options))
        return self._opened[-1]

    def close(self):
        for opened in self._opened:
            opened.close()
