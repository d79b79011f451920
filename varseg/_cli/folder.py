"""The output folder, and the ledger of what varseg has put there.

The ledger is an SQLite file. It survives a kill at any moment, holds the rows so that memory need
not, and is locked for as long as the process that opened it lives.
"""

import hashlib
import json
import os
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from varseg import io
from varseg._cli.messages import say
from varseg._cli.spreadsheet import Row

LEDGER_FOLDER = ".varseg"
_LONGEST_NAME = 200  # Bytes. File systems allow 255, and endings are added.
# Paths and names are stored as bytes, since not every file name is valid Unicode.
_SET_UP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS names (source PRIMARY KEY, name, folded UNIQUE) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS results
        (source PRIMARY KEY, position, stamp, confidence, files, rows);
    CREATE INDEX IF NOT EXISTS in_order ON results (position);
    CREATE TABLE IF NOT EXISTS written (name, digest, PRIMARY KEY (name, digest)) WITHOUT ROWID;
    COMMIT;
"""


class Entry(NamedTuple):
    """One input's result."""

    source: Path
    confidence: float | None
    """None if it failed."""
    files: dict[str, str]
    """The names of its "mask" and its "overlay"."""
    rows: list[Row]


@contextmanager
def opened(path: Path) -> Iterator["OutputFolder"]:
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"--out must be a folder, but {path} is a file.")
    ledger = path / LEDGER_FOLDER / "ledger.sqlite"
    ledger.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(ledger, timeout=0)) as database:
            database.executescript(_SET_UP)
            yield OutputFolder(path.resolve(), database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise OSError(f"Another varseg is writing to {path}. Wait, or change --out.") from None
        raise OSError(f"Cannot use {ledger}: {error}.") from None


class OutputFolder:
    """Takes inputs as absolute paths."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._execute, self._commit = path, database.execute, database.commit
        self._partial = path / LEDGER_FOLDER / "partial"

    def wrote(self, file: Path) -> bool:
        """Whether this is one of our outputs, be it edited since."""
        return file.parent == self.path and bool(self._digests(file.name))

    def is_done(self, source: Path, stamp: str) -> bool:
        query = "SELECT files FROM results WHERE source = ? AND stamp = ? AND confidence NOT NULL"
        found = self._execute(query, (self._key(source), stamp)).fetchone()
        return bool(found) and all(_has_data(self.path / n) for n in json.loads(found[0]).values())

    def has_result(self, source: Path) -> bool:
        query = "SELECT 1 FROM results WHERE source = ? AND confidence NOT NULL"
        return bool(self._execute(query, (self._key(source),)).fetchone())

    def record(self, entry: Entry, stamp: str) -> None:
        values = entry.confidence, json.dumps(entry.files), json.dumps(entry.rows)
        key = self._key(entry.source)
        position = re.sub(rb"\d+", lambda digits: digits[0].zfill(20), key.lower())  # 2 before 10.
        query = "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)"
        self._execute(query, (key, position + b"\0" + key, stamp, *values))
        self._commit()

    def forget(self, source: Path) -> None:
        self._execute("DELETE FROM results WHERE source = ?", (self._key(source),))

    def entries(self, *, failed: bool | None = None, worst_first: bool = False) -> Iterator[Entry]:
        """Of this run and of earlier ones, by path. `failed` picks only failures, or none."""
        order = "confidence, position" if worst_first else "position"
        chosen = "" if failed is None else f"WHERE confidence {'IS' if failed else 'NOT'} NULL"
        query = f"SELECT source, confidence, files, rows FROM results {chosen} ORDER BY {order}"
        for key, confidence, files, rows in self._execute(query):
            source = Path(os.path.normpath(self.path / os.fsdecode(key)))
            yield Entry(source, confidence, json.loads(files), json.loads(rows))

    def name_for(self, source: Path) -> str:
        """Its stem, with a tag if another input has that. It stays the same in later runs."""
        key = self._key(source)
        if found := self._execute("SELECT name FROM names WHERE source = ?", (key,)).fetchone():
            return os.fsdecode(found[0])
        stem = io.stem(source)
        while len(os.fsencode(stem)) > _LONGEST_NAME:
            stem = stem[:-1]
        tag = hashlib.sha256(key).hexdigest()
        for name in stem, f"{stem}~{tag[:6]}", f"{stem}~{tag[:24]}":
            # Folded, so that the results can be copied to a disk that ignores case.
            folded = os.fsencode(unicodedata.normalize("NFC", name).casefold())
            query = "INSERT OR IGNORE INTO names VALUES (?, ?, ?)"
            if self._execute(query, (key, os.fsencode(name), folded)).rowcount:
                break
        return name

    def place(self, stem: str, suffix: str, contents: bytes | Callable[[Path], None]) -> str:
        """Save bytes, or what a function writes, atomically, and return the file's name.

        It replaces only a file that we wrote and nobody has changed; otherwise it takes a number.
        """
        if isinstance(contents, bytes):
            self._partial.write_bytes(contents)
            written = hashlib.sha256(contents).hexdigest()
        else:
            contents(self._partial)
            written = digest(self._partial)
        names = (f"{stem}{f'-{k}' if k > 1 else ''}{suffix}" for k in count(1))
        name = next(filter(self._is_free, names))
        if name != stem + suffix:
            say(f"{stem}{suffix} is your own, or edited, so it stays. Saving {name}.")
        # Noted first: whenever the process is killed, the file under this name is known as ours.
        query = "INSERT OR IGNORE INTO written VALUES (?, ?)"
        self._execute(query, (os.fsencode(name), written))
        self._commit()
        self._partial.replace(self.path / name)
        return name

    def _is_free(self, name: str) -> bool:
        file = self.path / name
        if not os.path.lexists(file):
            return True
        ours = self._digests(name)
        if not ours or file.is_symlink() or not file.is_file():
            return False
        return not _has_data(file) or digest(file) in ours  # A power cut can leave it empty.

    def _digests(self, name: str) -> set[str]:
        found = self._execute("SELECT digest FROM written WHERE name = ?", (os.fsencode(name),))
        return {digest for (digest,) in found}

    def _key(self, source: Path) -> bytes:
        """Relative, so that inputs and results can be moved together."""
        folder, name = os.path.split(source)
        return _relative(folder, self.path) + os.fsencode(os.sep + name)


@lru_cache
def _relative(folder: str, start: Path) -> bytes:
    same_drive = Path(folder).drive == start.drive
    return os.fsencode(os.path.relpath(folder, start) if same_drive else folder)


def digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _has_data(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0
