"""Opens the store's file, and leaves alone one that is damaged, foreign, read-only or newer.

The journal is SQLite's rollback journal. A write-ahead log needs shared memory, which the home
folders of clusters do not have, and cannot be read in a folder that is read-only.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from lanewise.records import schema
from lanewise.results.errors import UnsupportedError

WAIT_S = 30.0  # for another process to finish its write
# Checking takes about a millisecond a megabyte. In a larger store, SQLite still checks each page
# that it touches.
MAX_CHECKED_BYTES = 16 << 20

_MAGIC = b"SQLite format 3\0"
_ELSEWHERE = "set LANEWISE_HOME to another folder"


class StoreError(UnsupportedError):
    """The store cannot be used. Nothing in it has been changed."""


@contextlib.contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on an up-to-date store: all of it is kept, or none."""
    with _translated(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        if _is_read_only(path):
            raise _read_only(path)
        with contextlib.closing(_connect(path, "rwc")) as connection:
            connection.execute("BEGIN IMMEDIATE")
            version = _version(connection, path)
            if path.stat().st_size <= MAX_CHECKED_BYTES:
                (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
                if verdict != "ok":
                    raise damaged(path, verdict.splitlines()[-1])
            _migrate(connection, version)
            yield connection
            connection.execute("COMMIT")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A steady view of the store. One that is absent or older is brought up to date in memory."""
    with _translated(path), contextlib.ExitStack() as stack:
        connection, version = None, 0
        if path.exists():
            # Writable if it may be, so that SQLite can undo a write that was killed.
            connection = _connect(path, "ro" if _is_read_only(path) else "rw")
            stack.callback(connection.close)
            connection.execute("BEGIN")
            version = _version(connection, path)
        if connection is None or version < len(schema.MIGRATIONS):
            copy = stack.enter_context(contextlib.closing(sqlite3.connect(":memory:")))
            if connection and version:
                connection.backup(copy)
            _migrate(copy, version)
            connection = copy
        yield connection


def damaged(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"the store {path} is damaged ({cause}), and was left as it is",
        fix="move it away to start a new one; `sqlite3 FILE .recover` may save its records",
    )


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # SQLite takes a file of one byte for an empty database, and would write over it.
    if path.exists() and 0 < path.stat().st_size < len(_MAGIC):
        raise damaged(path, "it is too short to be a database")
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    connection = sqlite3.connect(uri, timeout=WAIT_S, isolation_level=None, uri=True)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA cell_size_check = ON")
    return connection


def _version(connection: sqlite3.Connection, path: Path) -> int:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if (version, application, tables) == (0, 0, 0):
        return 0
    if application != schema.APPLICATION_ID or version < 1:
        raise StoreError(f"{path} is another program's database", fix=_ELSEWHERE)
    if version > (known := len(schema.MIGRATIONS)):
        raise StoreError(
            f"the store {path} is from a newer Lanewise (version {version}; this one reads up "
            f"to {known}), and was left as it is",
            fix=f"upgrade Lanewise, or {_ELSEWHERE}",
        )
    return int(version)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for step in schema.MIGRATIONS[version:]:
        for statement in step:
            connection.execute(statement)
    if version < len(schema.MIGRATIONS):
        connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")


def _is_read_only(path: Path) -> bool:
    """Root, as in most containers, could write anyway; but the owner has asked that nobody does."""
    places = [path.parent, path] if path.exists() else [path.parent]
    return any(not it.stat().st_mode & 0o222 or not os.access(it, os.W_OK) for it in places)


def _read_only(path: Path) -> StoreError:
    return StoreError(
        f"the store {path} is read-only", fix=f"make it and its folder writable, or {_ELSEWHERE}"
    )


@contextlib.contextmanager
def _translated(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"cannot use the store {path}: {error.strerror}", fix=_ELSEWHERE
        ) from error
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged bytes
        raise damaged(path, "its tables are unreadable") from error
    except sqlite3.Error as error:
        raise _explained(path, error) from error


def _explained(path: Path, error: sqlite3.Error) -> StoreError:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return StoreError(
                f"cannot use the store {path}: {error}; its earlier records are safe",
                fix=f"free some space on that disk, or {_ELSEWHERE}",
            )
        case sqlite3.SQLITE_BUSY:
            return StoreError(
                f"another program has kept the store {path} locked for {WAIT_S:g} s",
                fix="close that program, or end its transaction",
            )
        case sqlite3.SQLITE_READONLY:
            return _read_only(path)
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM | sqlite3.SQLITE_TOOBIG:
            return StoreError(f"cannot use the store {path}: {error}", fix=_ELSEWHERE)
    return damaged(path, error)
