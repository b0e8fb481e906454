"""Trimmed logs of the real OpenCode, Gemini CLI and Copilot CLI, each with what the mock API served it."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")
NAMES = sorted(folder.name for folder in RECORDED.iterdir())
HOMES = {"opencode": ".local/share/opencode", "gemini": ".gemini", "copilot": ".copilot"}
DATABASES = {"opencode": "opencode.db", "copilot": "session-store.db"}
CASES = Path(__file__).with_name("cases")


def home_of(name):
    return Path.home() / HOMES[name.partition("-")[0]]


def truth(name):
    return json.loads((RECORDED / name / "truth.json").read_text())["logged"]


def has_database(name):
    return (RECORDED / name / "rows.jsonl").exists()


def recorded_rows(name):
    """Return a database's schema, and then its rows, each with its table."""
    schema, *lines = map(json.loads, (RECORDED / name / "rows.jsonl").read_text().splitlines())
    return schema["schema"], [next(iter(line.items())) for line in lines]


class DatabaseWriter:
    """Holds a database open, as a running tool does."""

    def __init__(self, path, schema):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.connection = path, sqlite3.connect(path, isolation_level=None, timeout=0)
        self.connection.executescript(";".join(["PRAGMA journal_mode = WAL", "PRAGMA synchronous = OFF", *schema]))

    def put(self, table, row):
        values = [json.dumps(value) if isinstance(value, dict) else value for value in row]
        names = [column[1] for column in self.connection.execute(f"PRAGMA table_info({table})")]
        updates = ", ".join(f"`{name}` = excluded.`{name}`" for name in names)
        marks = ", ".join("?" * len(values))
        self.connection.execute(
            f"INSERT INTO {table} VALUES ({marks}) ON CONFLICT (id) DO UPDATE SET {updates}", values
        )

    def close(self):
        self.connection.close()


def install_files(name, home):
    shutil.copytree(RECORDED / name, home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("rows.*", "files.*"))
    packed = RECORDED / name / "files.jsonl"  # many small files, a line each
    for line in packed.read_text().splitlines() if packed.exists() else ():
        ((path, content),) = json.loads(line).items()
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(json.dumps(content, indent=2))
    return home


def install(name, home=None):
    """Put a recording where its tool keeps it."""
    home = install_files(name, home or home_of(name))
    if has_database(name):
        schema, rows = recorded_rows(name)
        with closing(DatabaseWriter(home / DATABASES[name.partition("-")[0]], schema)) as writer:
            for table, row in rows:
                writer.put(table, row)
    return home


def install_case(name):
    """Put one of the small made-up homes in the place of the user's."""
    shutil.copytree(CASES / name, Path.home(), dirs_exist_ok=True)
    if (Path.home() / ".codex").exists():
        shutil.copytree(Path.home() / ".codex", os.environ["CODEX_HOME"], dirs_exist_ok=True)
    return Path.home()
