-- A process is its pid and its start time. Times are milliseconds since the Unix epoch.

CREATE TABLE muxes (
    socket  TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    pid     INTEGER NOT NULL,
    started INTEGER NOT NULL,
    -- seen, up or down
    mode    TEXT NOT NULL
) STRICT;

CREATE TABLE agents (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    name    TEXT NOT NULL,
    -- Null while it is on the floor.
    left_at INTEGER,
    -- The JSON of `AgentRow`.
    record  TEXT NOT NULL
) STRICT;

CREATE TABLE messages (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    agent     INTEGER NOT NULL REFERENCES agents ON DELETE CASCADE,
    place     INTEGER NOT NULL,
    sender    TEXT NOT NULL,
    text      TEXT NOT NULL,
    state     TEXT NOT NULL,
    queued_at INTEGER NOT NULL,
    sent_at   INTEGER,
    review    INTEGER NOT NULL,
    forced    INTEGER NOT NULL,
    note      TEXT,
    reply     TEXT
) STRICT;

CREATE INDEX messages_by_agent ON messages (agent, state);
