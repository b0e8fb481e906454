"""The ledger's tables. The columns of calls, tools, marks, totals and tags are explained in parsers/events.py.

A change to a released schema is a new entry in MIGRATIONS, never an edit of an old one.
"""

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

MIGRATIONS = (_FIRST,)
VERSION = len(MIGRATIONS)
