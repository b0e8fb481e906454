"""Finding a session by its path, which is that of its own file, or a database's with `#` and its id."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pitboard.parsers.base import HeldSession, Json, string
from pitboard.parsers.mutable_logs import file_and_part, part_of
from pitboard.parsers.opencode.database import holder_of, is_database, opened
from pitboard.parsers.opencode.files import Files, id_of, is_session_file, last_change_ns
from pitboard.parsers.opencode.store import Store, StoredSession, seconds


def is_store(path: str) -> bool:
    return is_session_file(path) or is_database(file_and_part(path)[0])


@contextmanager
def opened_session(path: str) -> Iterator[tuple[Store, StoredSession]]:
    if is_session_file(path):
        yield _with_session(Files(path), id_of(path), path)
        return
    file, session = file_and_part(path)
    with opened(file) as layouts:
        yield _with_session(holder_of(layouts, session), session, path)


def _with_session(store: Store | None, key: str, path: str) -> tuple[Store, StoredSession]:
    session = store.session(key) if store else None
    if not store or not session:
        raise FileNotFoundError(2, "OpenCode no longer has this session", path)
    return store, session


def tool_record(path: str, tool_id: str) -> Json:
    if is_session_file(path):
        return Files(path).part(id_of(path), tool_id)
    with opened(file_and_part(path)[0]) as layouts:
        return next(filter(None, (tables.part(tool_id) for tables in layouts)), {})


def every_session(path: str) -> list[HeldSession]:
    if is_session_file(path):
        return [HeldSession(path, Files(path).root_of(id_of(path)), last_change_ns(path) / 1e9)]
    found = {}
    with opened(path) as layouts:
        for tables in layouts:
            latest = f"SELECT max(time_updated) FROM {tables.message_table} WHERE session_id = owner.id"
            for key, at in tables.database.execute(
                f"SELECT id, ({latest}) FROM {tables.session_table} owner"
            ).fetchall():
                if string(key) and at:
                    found[key] = HeldSession(part_of(path, key), tables.root_of(key), seconds(at))
    return list(found.values())


def subagent_sessions(path: str) -> list[str]:
    with suppress(OSError):
        return _in_files(path) if is_session_file(path) else _in_database(*file_and_part(path))
    return []


def _in_files(path: str) -> list[str]:
    files, root = Files(path), id_of(path)
    return [files.path_of(key) for key in sorted(files.every_id()) if key != root and files.root_of(key) == root]


def _in_database(file: str, root: str) -> list[str]:
    family: dict[str, None] = {}
    with opened(file) as layouts:
        for tables in layouts:
            query = f"""WITH RECURSIVE family(id) AS (
                            SELECT ? UNION SELECT child.id FROM {tables.session_table} child, family
                            WHERE parent_id = family.id)
                        SELECT id FROM family"""
            family.update((key, None) for (key,) in tables.database.execute(query, (root,)))
    return [part_of(file, key) for key in family if key != root]
