"""Notes that every server process must see, and that may be lost: a stream's newest piece, a question for a host.

With SQLite there is one process, and they stay in its memory. With PostgreSQL they lie in a table that is neither
synced nor replicated, and writing one does not wait for the writers' turn.
"""

import threading
import time
from collections.abc import Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from gridweb.database import dialect, sql
from gridweb_agent.wire import decode, encode

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Note(NamedTuple):
    value: Any
    rank: int
    at: float


class Board(Generic[Key, Value]):
    """Notes may be sorted into boxes, such as one for each host. Whoever changes a value must put it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._boxes: dict[str, dict[Key, Note]] = {}

    def put(self, key: Key, value: Value, box: str = "", rank: int | None = None) -> bool:
        """With a rank, it replaces only a note of lower rank. Returns whether it was kept."""
        with self._lock:
            notes = self._boxes.setdefault(box, {})
            if is_kept := rank is None or key not in notes or notes[key].rank < rank:
                notes[key] = Note(value, rank or 0, time.monotonic())
        return is_kept

    def get(self, key: Key, box: str = "") -> Value | None:
        note = self._boxes.get(box, {}).get(key)
        return note.value if note else None

    def notes(self, box: str = "") -> dict[Key, Value]:
        with self._lock:
            return {key: note.value for key, note in self._boxes.get(box, {}).items()}

    def drop(self, key: Key, box: str = "") -> None:
        with self._lock:
            self._boxes.get(box, {}).pop(key, None)

    def take(self, box: str) -> dict[Key, Value]:
        with self._lock:
            return {key: note.value for key, note in self._boxes.pop(box, {}).items()}

    def drop_older(self, seconds: float) -> list[Key]:
        limit = time.monotonic() - seconds
        with self._lock:
            old = [(notes, key) for notes in self._boxes.values() for key, note in notes.items() if note.at < limit]
            for notes, key in old:
                del notes[key]
        return [key for _, key in old]


class SharedBoard(Board[Key, Value]):
    def __init__(self, name: str, key_type: Any, value_type: Any) -> None:
        self._name, self._key_type, self._value_type = name, key_type, value_type

    def put(self, key: Key, value: Value, box: str = "", rank: int | None = None) -> bool:
        statement = f"""
            INSERT INTO database_note AS note VALUES (%s, %s, %s, %s, %s, now()) ON CONFLICT (board, box, key)
            DO UPDATE SET value = excluded.value, rank = excluded.rank, at = excluded.at
            {"" if rank is None else "WHERE note.rank < excluded.rank"} RETURNING 1
        """
        return bool(sql.execute(statement, [self._name, box, encode(key), encode(value), rank or 0]))

    def get(self, key: Key, box: str = "") -> Value | None:
        found = self._run("SELECT key, value FROM database_note WHERE {} AND key = %s", box, encode(key))
        return next(iter(found.values()), None)

    def notes(self, box: str = "") -> dict[Key, Value]:
        return self._run("SELECT key, value FROM database_note WHERE {}", box)

    def drop(self, key: Key, box: str = "") -> None:
        self._run("DELETE FROM database_note WHERE {} AND key = %s", box, encode(key))

    def take(self, box: str) -> dict[Key, Value]:
        return self._run("DELETE FROM database_note WHERE {} RETURNING key, value", box)

    def drop_older(self, seconds: float) -> list[Key]:
        statement = "DELETE FROM database_note WHERE board = %s AND at < now() - %s * interval '1 s' RETURNING key"
        return [decode(key, self._key_type) for (key,) in sql.execute(statement, [self._name, float(seconds)])]

    def _run(self, statement: str, box: str, *parameters: object) -> dict[Key, Value]:
        found = sql.execute(statement.format("board = %s AND box = %s"), [self._name, box, *parameters])
        return {decode(key, self._key_type): decode(value, self._value_type) for key, value in found}


def board(name: str, key_type: type[Key], value_type: type[Value]) -> Board[Key, Value]:
    return SharedBoard(name, key_type, value_type) if dialect.POSTGRESQL else Board()
