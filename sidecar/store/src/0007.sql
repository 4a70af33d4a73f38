-- The machines that `host add` has joined. A number is part of each id of that host, and is never used twice.
CREATE TABLE hosts (
    number    INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL UNIQUE,
    -- The command and the environment that reach the host, as JSON.
    transport TEXT NOT NULL
) STRICT;

-- The messages that were sent to a host, and of which it has yet to say whether it has queued them.
CREATE TABLE unsettled_sends (
    key     TEXT PRIMARY KEY,
    host    INTEGER NOT NULL,
    target  TEXT NOT NULL,
    excerpt TEXT NOT NULL
) STRICT;

-- The key with which another machine has sent each of its messages to this one.
CREATE TABLE send_keys (
    key     TEXT NOT NULL,
    message INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (key, message)
) STRICT;

-- The random id by which another machine tells this store from one that has replaced it. It is made at its first use.
CREATE TABLE identity (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id  TEXT NOT NULL
) STRICT;

-- The machines with which mail has been exchanged. A guest is one that has added this machine as its host.
CREATE TABLE mail_hosts (
    name     TEXT NOT NULL,
    is_guest INTEGER NOT NULL,
    -- The id of its store.
    store    TEXT NOT NULL,
    seen_at  INTEGER NOT NULL,
    -- The id of the last mail for the operator that a guest has been given a copy of.
    copied   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, is_guest)
) STRICT;

-- The mail for other machines. Both sides know a mail by its random key.
CREATE TABLE departures (
    key        TEXT PRIMARY KEY DEFAULT (lower(hex(randomblob(16)))),
    mail       INTEGER NOT NULL REFERENCES mail ON DELETE CASCADE,
    host       TEXT NOT NULL,
    -- The sender's name at the time.
    sender     TEXT NOT NULL,
    -- When the mail bounces if it still waits. Null once it has left the outbox.
    deadline   INTEGER,
    -- The id of the store that may have the mail already.
    offered_to TEXT
) STRICT;

CREATE INDEX departures_by_mail ON departures (mail);
CREATE INDEX outbox ON departures (host, mail) WHERE deadline IS NOT NULL;

-- What has become of each mail from another machine, so that a repeat of it changes nothing.
CREATE TABLE arrivals (
    id       INTEGER PRIMARY KEY,
    key      TEXT NOT NULL UNIQUE,
    host     TEXT NOT NULL,
    -- Null if the mail was refused, or has been pruned.
    mail     INTEGER REFERENCES mail ON DELETE SET NULL,
    refusal  TEXT,
    -- For a copy of a question, the question's id on its host.
    question INTEGER
) STRICT;

CREATE INDEX arrivals_by_mail ON arrivals (mail, host);

-- The operator's mail that is in an inbox on two machines, until both know that it has been read.
CREATE TABLE mail_copies (
    key  TEXT PRIMARY KEY,
    mail INTEGER NOT NULL REFERENCES mail ON DELETE CASCADE,
    host TEXT NOT NULL
) STRICT;

CREATE INDEX copies_by_mail ON mail_copies (mail);
