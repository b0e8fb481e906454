"""The ledger's tables. The columns of calls, tools, marks, totals and tags are explained in parsers/events.py.

A new field of a call, a session or a subagent becomes a column by itself. Any other change to a released schema is a
new entry in SCRIPTS, never an edit of an old one.
"""

import sqlite3
from collections.abc import Iterator

from pitboard.parsers.events import Call, Session, Subagent

APPLICATION_ID = 0x50495442  # "PITB"

_FIRST = """
-- How far each log has been read. A row outlives its file, so that skipped lines stay counted.
CREATE TABLE files (
    path TEXT PRIMARY KEY, size INTEGER, mtime_ns INTEGER, inode INTEGER, position INTEGER,
    checksum INTEGER, state BLOB, skipped INTEGER, error TEXT
) WITHOUT ROWID;
CREATE INDEX files_with_faults ON files (skipped, error) WHERE skipped OR error NOT NULL;

-- `agent` is the tool; `root` is its home folder, which the config maps to an account.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, path TEXT, cwd TEXT, title TEXT, title_rank INTEGER, started REAL, last_at REAL,
    activity TEXT, epoch INTEGER, start_context INTEGER, window INTEGER, effort TEXT, cache_ttl INTEGER,
    agent TEXT, root TEXT, format TEXT, revision INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sessions_by_time ON sessions (last_at);

-- `horizon` is where the file that gave the row ended; of two equal copies, the file that ended first paid.
CREATE TABLE calls (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, model TEXT,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER, context INTEGER,
    epoch INTEGER, stop TEXT, effort TEXT, fast INTEGER, us_only INTEGER, request_id TEXT, miss_reason TEXT,
    version TEXT, counts INTEGER, horizon REAL
);
CREATE INDEX calls_by_session ON calls (session, at);
CREATE INDEX calls_after_compaction ON calls (session, epoch) WHERE epoch != 0;

-- What SDK results reported. The part that no call explains is a row of calls with counts = 0: see reconcile_totals.py.
CREATE TABLE totals (
    id TEXT, model TEXT, session TEXT, at REAL, since REAL, until REAL, follows INTEGER, calls TEXT,
    main_output INTEGER, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER,
    PRIMARY KEY (session, id, model)
);

CREATE TABLE tags (session TEXT, name TEXT, value TEXT, at REAL, PRIMARY KEY (name, session)) WITHOUT ROWID;

CREATE TABLE tools (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, model TEXT, call TEXT, name TEXT,
    kind TEXT, target TEXT, digest INTEGER, position INTEGER, result_size INTEGER, failed INTEGER, horizon REAL
);
CREATE INDEX tools_by_session ON tools (session, at);

CREATE TABLE marks (
    id TEXT PRIMARY KEY, session TEXT, thread TEXT, at REAL, rank INTEGER, kind TEXT, detail TEXT, size INTEGER,
    horizon REAL
);
CREATE INDEX marks_by_session ON marks (session, at);
CREATE INDEX limits_by_time ON marks (at) WHERE kind = 'limit';

CREATE TABLE subagents (
    session TEXT, id TEXT, path TEXT, type TEXT, description TEXT, launched_by TEXT, last_at REAL, finished INTEGER,
    PRIMARY KEY (session, id)
) WITHOUT ROWID;

CREATE TABLE readings (
    minutes INTEGER, resets_at REAL, percent REAL, at REAL, agent TEXT, root TEXT,
    PRIMARY KEY (resets_at, minutes, percent, agent, root)
) WITHOUT ROWID;

-- Links of an agent's chain. `cause` is key, a budget's name, or task_end; `handoff` is a file's path.
CREATE TABLE rotations (
    old TEXT, new TEXT PRIMARY KEY, at REAL, cause TEXT, handoff TEXT, name TEXT
) WITHOUT ROWID;
CREATE INDEX rotations_by_old ON rotations (old);
"""

_SECOND = """
-- How far each log has been read, and by which version of its parser: see `Cursor` in reader.py. A row outlives its
-- file, so that skipped lines stay counted. An id is never used again, since rows go on naming it. `path` is NULL
-- once another log has taken it.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, name TEXT, size INTEGER, mtime_ns INTEGER, inode INTEGER,
    position INTEGER, checksum INTEGER, state BLOB, skipped INTEGER, error TEXT,
    format TEXT NOT NULL DEFAULT '', parser INTEGER NOT NULL DEFAULT 0, fault_at INTEGER
);
INSERT INTO logs (path, name, size, mtime_ns, inode, position, checksum, state, skipped, error, format)
    SELECT path, replace(path, rtrim(path, replace(path, '/', '')), ''), size, mtime_ns, inode, position, checksum,
           state, skipped, error, coalesce(json_extract(CAST(state AS TEXT), '$.format'), '') FROM files;
CREATE INDEX logs_by_name ON logs (name);
CREATE INDEX logs_with_faults ON logs (skipped, error) WHERE skipped OR error NOT NULL;
DROP TABLE files;
CREATE VIEW files AS SELECT path, size, mtime_ns, inode, position, checksum, state, skipped, error FROM logs;

-- The sessions that a log has given rows to. It finds a log's rows for far less than an index on each table would.
CREATE TABLE log_sessions (log INTEGER, session TEXT, PRIMARY KEY (log, session)) WITHOUT ROWID;

-- `branch` is the latest one. `host` is NULL for this machine. `rewrites` counts the times that rows of the session
-- were taken back, for readers that otherwise look only at new rows. `path_at` is the time of the last
-- record in the log at `path`.
ALTER TABLE sessions ADD COLUMN rewrites INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN branch TEXT;
ALTER TABLE sessions ADD COLUMN host TEXT;
ALTER TABLE sessions ADD COLUMN path_at REAL;

-- A cache, which `summed` dates: see sums.py.
ALTER TABLE sessions ADD COLUMN summed TEXT;
CREATE TABLE sums (
    session TEXT, at INTEGER, model TEXT, calls INTEGER, entries INTEGER, unfinished INTEGER, tool_count INTEGER,
    stated_usd REAL, input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER, write_1h INTEGER,
    context INTEGER, fast INTEGER, us_only INTEGER, searches INTEGER
);
CREATE INDEX sums_by_session ON sums (session);

ALTER TABLE calls ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN stated_usd REAL NOT NULL DEFAULT 0;

ALTER TABLE totals ADD COLUMN searches INTEGER NOT NULL DEFAULT 0;

-- Ids that a relay gives to many responses: see parsers/claude/response_ids.py.
CREATE TABLE reused_ids (id TEXT PRIMARY KEY) WITHOUT ROWID;

-- `log` is the log that gave the row: 0 if format 1 stored it, which did not say, and -1 if no log did.
ALTER TABLE calls ADD COLUMN log INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tools ADD COLUMN log INTEGER NOT NULL DEFAULT 0;
ALTER TABLE marks ADD COLUMN log INTEGER NOT NULL DEFAULT 0;
ALTER TABLE totals ADD COLUMN log INTEGER NOT NULL DEFAULT 0;

-- Most tool calls lie in their call's row, as JSON: see packed_tools.py. `place` orders those of one time.
ALTER TABLE calls ADD COLUMN tool_count INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN tools TEXT NOT NULL DEFAULT '';
CREATE VIEW all_tools AS
    SELECT id, session, thread, at, call, name, kind, target, digest, position, result_size, failed, rowid AS place
    FROM tools
    UNION ALL
    SELECT json_extract(value, '$[0]'), session, thread, at, calls.id, json_extract(value, '$[1]'),
           json_extract(value, '$[2]'), json_extract(value, '$[3]'), json_extract(value, '$[4]'),
           json_extract(value, '$[5]'), json_extract(value, '$[6]'), json_extract(value, '$[7]'),
           calls.rowid * 1024 + key
    FROM calls, json_each(nullif(calls.tools, '')) WHERE tool_count;

-- Where several logs hold one row, what each of them said, so that one log's part can be taken back: see copies.py.
CREATE TABLE calls_copies AS SELECT * FROM calls WHERE false;
CREATE TABLE tools_copies AS SELECT * FROM tools WHERE false;
CREATE TABLE marks_copies AS SELECT * FROM marks WHERE false;
CREATE UNIQUE INDEX calls_copies_by_id ON calls_copies (id, log);
CREATE UNIQUE INDEX tools_copies_by_id ON tools_copies (id, log);
CREATE UNIQUE INDEX marks_copies_by_id ON marks_copies (id, log);
CREATE INDEX calls_copies_by_log ON calls_copies (log, session);
CREATE INDEX tools_copies_by_log ON tools_copies (log, session);
CREATE INDEX marks_copies_by_log ON marks_copies (log, session);

-- A rotation in place has `old` equal to `new`, and a session can have many.
CREATE TABLE all_rotations (
    old TEXT, new TEXT, at REAL, cause TEXT, handoff TEXT, name TEXT, PRIMARY KEY (new, at)
) WITHOUT ROWID;
INSERT INTO all_rotations SELECT old, new, coalesce(at, 0), cause, handoff, name FROM rotations;
DROP TABLE rotations;
ALTER TABLE all_rotations RENAME TO rotations;
CREATE INDEX rotations_by_old ON rotations (old);

-- Telemetry may have completed these calls, and reading their transcripts again must not undo that.
INSERT INTO calls_copies SELECT * FROM calls WHERE stop = 'reported' AND rank < 3;
UPDATE calls_copies SET log = -1, rank = 4;
INSERT INTO calls_copies SELECT * FROM calls WHERE id IN (SELECT id FROM calls_copies);

-- What other hosts have sent: see host_calls.py.
CREATE TABLE host_sessions (
    host TEXT, id TEXT, provider TEXT, account TEXT, is_own INTEGER, mark TEXT, PRIMARY KEY (host, id)
) WITHOUT ROWID;
CREATE TABLE host_calls (
    id TEXT, host TEXT, session TEXT, at REAL, model_calls INTEGER, tool_calls INTEGER, input INTEGER, output INTEGER,
    cache_read INTEGER, cache_write INTEGER, estimated_calls INTEGER, unpriced_calls INTEGER, unfinished_calls INTEGER,
    dollars REAL, PRIMARY KEY (id, host)
);
CREATE INDEX host_calls_by_session ON host_calls (host, session, at);
CREATE INDEX host_calls_by_time ON host_calls (at);

-- Calls that a monitor of format 1 received after the migration. They wait here to be matched with their transcripts.
CREATE TABLE waiting_telemetry AS SELECT * FROM calls WHERE false;

-- A plan's meter can fall before its reset: see reported_readings.py.
ALTER TABLE readings ADD COLUMN confirmed_at REAL;
CREATE TABLE last_readings (
    session TEXT, minutes INTEGER, percent REAL, at REAL, PRIMARY KEY (session, minutes)
) WITHOUT ROWID;

-- The calls last amended or removed, as they were, each with its rowid: see changes.py. This comes after every change
-- to the columns of calls. A new call needs no note, so a first scan pays next to nothing.
CREATE TABLE former_calls AS SELECT rowid AS place, * FROM calls WHERE false;
CREATE TRIGGER call_amended BEFORE UPDATE ON calls BEGIN
    INSERT INTO former_calls SELECT rowid, * FROM calls WHERE rowid = old.rowid; END;
CREATE TRIGGER call_removed BEFORE DELETE ON calls BEGIN
    INSERT INTO former_calls SELECT rowid, * FROM calls WHERE rowid = old.rowid; END;
CREATE TRIGGER former_calls_trimmed AFTER INSERT ON former_calls WHEN new.rowid % 500 = 0 BEGIN
    DELETE FROM former_calls WHERE rowid < new.rowid - 4000; END;
"""

_THIRD = """
-- `text_is` says how long the title and the subagents' descriptions live: see stored_text.py. They are 'logged' while
-- the log is there, 'expired' once it is deleted, and 'kept' for good if an earlier format stored them.
ALTER TABLE sessions ADD COLUMN text_is TEXT NOT NULL DEFAULT 'logged';
UPDATE sessions SET text_is = 'kept';
CREATE TABLE forgotten (session TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE log_folders (path TEXT PRIMARY KEY, inode INTEGER) WITHOUT ROWID;

-- The main thread's last call in the log's order, where that is not the latest by the clock.
ALTER TABLE sessions ADD COLUMN last_call TEXT;

-- VACUUM numbers the rows of a table anew unless it has an index, and changes.py goes by these rowids.
CREATE INDEX former_calls_keep_rowids ON former_calls (place) WHERE false;

-- Format 1 did not note which log gave a row. Format 2 knew such a ledger by one of these triggers.
CREATE TABLE earlier_formats (format INTEGER PRIMARY KEY);
INSERT INTO earlier_formats SELECT 1 FROM sqlite_master WHERE name = 'older_monitor_reads';
DROP TRIGGER IF EXISTS older_monitor_receives;
DROP VIEW files;

DROP TABLE sums;
UPDATE sessions SET summed = NULL;
CREATE TABLE sums (
    session TEXT, at REAL, model TEXT, fast DEFAULT 0, us_only DEFAULT 0, is_local DEFAULT 0, context DEFAULT 0,
    input DEFAULT 0, output DEFAULT 0, cache_read DEFAULT 0, cache_write DEFAULT 0, write_1h DEFAULT 0,
    searches DEFAULT 0, stated_usd DEFAULT 0, calls DEFAULT 0, entries DEFAULT 0, unfinished DEFAULT 0,
    uncounted DEFAULT 0, tool_count DEFAULT 0
);
CREATE INDEX sums_by_session ON sums (session);

-- A call's weight, in the two parts of usage/weights.py. Older rows name no model, so their cost is split in the usual
-- proportions until their host sends them again.
ALTER TABLE host_calls ADD COLUMN fresh REAL;
ALTER TABLE host_calls ADD COLUMN cached REAL;
UPDATE host_calls SET cached = dollars / max(1, input + 5 * output + 0.1 * cache_read + 1.25 * cache_write);
UPDATE host_calls SET fresh = cached * (input + 5 * output + cache_write), cached = cached * cache_read;
UPDATE host_sessions SET mark = '';

-- The latest reading of each meter that is not for the whole plan.
CREATE TABLE other_readings (
    name TEXT, minutes INTEGER, resets_at REAL, percent REAL, at REAL, agent TEXT, root TEXT,
    PRIMARY KEY (agent, root, name, minutes)
) WITHOUT ROWID;
"""

_FOURTH = """
-- What no log tells, for the timeline: see happenings.py. A row has no words of a conversation, and is kept for good.
CREATE TABLE happenings (
    at REAL NOT NULL, session TEXT, thread TEXT, kind TEXT, reason TEXT, text TEXT,
    PRIMARY KEY (session, at, thread, kind)
) WITHOUT ROWID;
CREATE INDEX happenings_by_time ON happenings (at);
"""

SCRIPTS = (_FIRST, _SECOND, _THIRD, _FOURTH)
VERSION = len(SCRIPTS)
_TABLES_OF_EVENTS: dict[str, type[Call | Session | Subagent]] = {
    "calls": Call,
    "calls_copies": Call,
    "former_calls": Call,
    "sessions": Session,
    "subagents": Subagent,
}


def missing_columns(ledger: sqlite3.Connection) -> Iterator[str]:
    """Yield a statement that adds a column for each field of an event that its table lacks."""
    for table, event in _TABLES_OF_EVENTS.items():
        present = {name for (name,) in ledger.execute("SELECT name FROM pragma_table_info(?)", (table,))}
        for field in event._fields:
            if field not in present:
                (default,) = ledger.execute("SELECT quote(?)", (event._field_defaults[field],)).fetchone()
                yield f"ALTER TABLE {table} ADD COLUMN {field} DEFAULT {default}"
