PRAGMA user_version = 7;
BEGIN;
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
, command INTEGER NOT NULL DEFAULT 0) STRICT;
CREATE INDEX messages_by_agent ON messages (agent, state);
CREATE TABLE log (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    at     INTEGER NOT NULL,
    agent  INTEGER NOT NULL,
    -- The agent's name at the time.
    name   TEXT NOT NULL,
    doer   TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
) STRICT;
CREATE TABLE usage (
    agent      INTEGER NOT NULL,
    harness    TEXT NOT NULL,
    day        TEXT NOT NULL,
    input      INTEGER NOT NULL DEFAULT 0,
    cache_read INTEGER NOT NULL DEFAULT 0,
    output     INTEGER NOT NULL DEFAULT 0,
    cost       REAL,
    estimated  INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX usage_by_day ON usage (day, agent);
CREATE TABLE schedules (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The JSON of `ScheduleRow`.
    record TEXT NOT NULL
) STRICT;
CREATE TABLE members (
    name   TEXT PRIMARY KEY,
    -- The JSON of `Member`.
    record TEXT NOT NULL
) STRICT;
CREATE TABLE mail (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Null for a thread's first mail.
    thread    INTEGER,
    reply_to  INTEGER,
    hops      INTEGER NOT NULL,
    sender    TEXT NOT NULL,
    recipient TEXT NOT NULL,
    act       TEXT NOT NULL,
    at        INTEGER NOT NULL,
    read_at   INTEGER,
    asks      INTEGER NOT NULL,
    bounced   TEXT,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX mail_inbox ON mail (recipient);
CREATE INDEX mail_outbox ON mail (sender);
CREATE INDEX mail_threads ON mail (thread) WHERE thread IS NOT NULL;
CREATE INDEX mail_unread ON mail (recipient) WHERE read_at IS NULL;
CREATE INDEX mail_questions ON mail (sender) WHERE asks;
CREATE TABLE tasks (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    status     TEXT NOT NULL,
    open       INTEGER NOT NULL,
    assignee   TEXT,
    -- Whose it was until they went. They get it back if it is still free.
    former     TEXT,
    creator    TEXT NOT NULL,
    giver      TEXT,
    -- How often agents have handed it out.
    rounds     INTEGER NOT NULL DEFAULT 0,
    changed_at INTEGER NOT NULL,
    title      TEXT NOT NULL,
    detail     TEXT,
    note       TEXT,
    note_by    TEXT
) STRICT;
CREATE INDEX tasks_open ON tasks (assignee) WHERE open;
CREATE INDEX tasks_left ON tasks (former) WHERE former IS NOT NULL;
CREATE TABLE needs (
    task  INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    needs INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    PRIMARY KEY (task, needs)
) STRICT, WITHOUT ROWID;
CREATE INDEX needed_by ON needs (needs);
CREATE TABLE board (
    key    TEXT PRIMARY KEY,
    author TEXT NOT NULL,
    at     INTEGER NOT NULL,
    text   TEXT NOT NULL
) STRICT;
CREATE TABLE memory (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    at    INTEGER NOT NULL,
    text  TEXT NOT NULL
) STRICT;
CREATE INDEX memory_by_owner ON memory (owner);
CREATE VIRTUAL TABLE memory_words USING fts5(
    text, content = memory, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TRIGGER memory_added AFTER INSERT ON memory BEGIN
    INSERT INTO memory_words (rowid, text) VALUES (new.id, new.text);
END;
CREATE TRIGGER memory_forgotten AFTER DELETE ON memory BEGIN
    INSERT INTO memory_words (memory_words, rowid, text) VALUES ('delete', old.id, old.text);
END;
CREATE TABLE answers (
    key    TEXT PRIMARY KEY,
    at     INTEGER NOT NULL,
    answer TEXT NOT NULL
) STRICT;
CREATE INDEX agents_by_name ON agents (name);
CREATE TABLE slack_heard (
    channel TEXT NOT NULL,
    ts      TEXT NOT NULL,
    thread  TEXT NOT NULL,
    at      INTEGER NOT NULL,
    -- What it was queued as, if it was for an agent.
    message INTEGER,
    -- The JSON of `Told`; null once the thread has had the last word.
    told    TEXT,
    -- The name of the agent that a notice is about.
    about   TEXT,
    PRIMARY KEY (channel, ts)
) STRICT;
CREATE TABLE slack_posts (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    thread  TEXT,
    text    TEXT NOT NULL,
    about   TEXT,
    expires INTEGER NOT NULL
) STRICT;
CREATE TABLE turns (
    id          INTEGER PRIMARY KEY,
    agent       INTEGER NOT NULL,
    ended_at    INTEGER NOT NULL,
    outcome     TEXT NOT NULL,
    -- The prompt or the answer was longer than what is kept.
    cut         INTEGER NOT NULL,
    -- The running total of the bytes of text, up to and with this turn.
    total_bytes INTEGER NOT NULL,
    prompt      TEXT,
    answer      TEXT
) STRICT;
CREATE INDEX turns_by_agent ON turns (agent);
CREATE INDEX turns_by_end ON turns (ended_at);
CREATE VIRTUAL TABLE turn_words USING fts5(
    prompt, answer, content = '', contentless_delete = 1, detail = none, tokenize = 'trigram'
);
CREATE VIRTUAL TABLE turn_terms USING fts5vocab(turn_words, row);
CREATE TRIGGER turn_added AFTER INSERT ON turns BEGIN
    INSERT INTO turn_words (rowid, prompt, answer) VALUES (new.id, new.prompt || '  ', new.answer || '  ');
END;
CREATE TRIGGER turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM turn_words WHERE rowid = old.id;
END;
CREATE TABLE turn_states (
    agent  INTEGER PRIMARY KEY,
    -- The JSON of `TurnState`.
    record TEXT NOT NULL
) STRICT;
CREATE TABLE worktree_ports (
    path  TEXT PRIMARY KEY,
    first INTEGER NOT NULL UNIQUE
) STRICT;
CREATE TABLE allowed_commands (
    -- The folder that all the repository's worktrees share, such as `/home/ann/shop/.git`.
    repository TEXT PRIMARY KEY,
    -- The SHA-256 of the file.
    digest     TEXT NOT NULL
) STRICT;
CREATE TABLE hosts (
    number    INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL UNIQUE,
    -- The command and the environment that reach the host, as JSON.
    transport TEXT NOT NULL
) STRICT;
CREATE TABLE unsettled_sends (
    key     TEXT PRIMARY KEY,
    host    INTEGER NOT NULL,
    target  TEXT NOT NULL,
    excerpt TEXT NOT NULL
) STRICT;
CREATE TABLE send_keys (
    key     TEXT NOT NULL,
    message INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (key, message)
) STRICT;
CREATE TABLE identity (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id  TEXT NOT NULL
) STRICT;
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
CREATE TABLE mail_copies (
    key  TEXT PRIMARY KEY,
    mail INTEGER NOT NULL REFERENCES mail ON DELETE CASCADE,
    host TEXT NOT NULL
) STRICT;
CREATE INDEX copies_by_mail ON mail_copies (mail);
INSERT INTO agents VALUES(1,'api',NULL,'{"id":1,"name":"api","harness":"claude","process":{"pid":76,"started":429439},"mux":"tmux","mux_socket":"/tmp/tmux-0/default","server":{"pid":40,"started":429324},"pane":"%1","cwd":"/home/dev/project/api","project":"api","session":"2ccf8c02-20f8-49bc-91e6-9e4b2e995ecd","transcript":"/home/dev/.claude/projects/-home-dev-project-api/2ccf8c02-20f8-49bc-91e6-9e4b2e995ecd.jsonl","adopted":false,"hooked":true,"held":false,"failing":false,"unseen":true,"leash":{"restraint":{"kind":"pause"},"reason":null,"tripped":false,"gates":["Bash(git push*)"],"goal":"keep it small","goal_owed":true,"steers":[],"cut_by_pause":false,"limits":{"calls":null,"errors":null,"tokens":500000,"cost":null,"seconds":null},"tally":{"spent":{"tokens":0,"cost":0.0,"seconds":0},"rungs":{"tokens":{"limit":500000.0,"warned":false,"stopped_at":null},"cost":{"limit":null,"warned":false,"stopped_at":null},"seconds":{"limit":null,"warned":false,"stopped_at":null}}}},"meter":{"totals":{"input":1200,"cache_read":0,"output":20,"cost":null,"cost_estimated":false},"counted_until":1798765742187,"recent":[{"request":"msg_5c6123eeaeff4ff39e74e9440d321d6a","at":1798765746694,"tokens":[1200,0,20],"cache_writes":[0,0]}],"context":[1220,1798765746694],"context_size":1000000,"low_water":null,"warned_of_size":false,"session_cost":null,"unpriced_models":["claude-opus-5-6"]},"quota":{"figures":[],"spending":[[999314,1220]],"stop":null,"tries":0,"message":null,"resumes":null,"exempt_until":0,"started_at":1798765742187,"exact_reset":null,"session_cost":null},"marks":{"snoozed_until":0,"unread":0,"marked_at":0},"edits":{"watched_since":1798765742617,"turns":[[1798765746380,1798765746800]],"files":{}},"taught":false,"prompted_at":1798765746274,"interrupted":false,"trail":{"arguments":[],"variables":[],"wrapped":false,"proxied":false,"position":"work:1.0","conversed":true,"parting":null,"asleep":null,"woken_at":null,"restart_due":false,"timers":0}}');
INSERT INTO answers VALUES('249-1798765749143-143242595',1798765749156,'{"id":1,"title":"endpoint","status":"todo","assignee":null,"creator":"operator","giver":null,"detail":null,"after":[],"waits_for":[],"note":null,"note_by":null,"changed_at":1798765749156}');
INSERT INTO answers VALUES('250-1798765749197-197146421',1798765749203,'{"id":2,"title":"manual","status":"todo","assignee":null,"creator":"operator","giver":null,"detail":null,"after":[1],"waits_for":[1],"note":null,"note_by":null,"changed_at":1798765749203}');
INSERT INTO answers VALUES('251-1798765749250-250431119',1798765749260,'{"board":[{"key":"style","text":"small commits","by":"operator","at":1798765749260}]}');
INSERT INTO answers VALUES('252-1798765749291-291825380',1798765749306,'{"id":1,"owner":"operator","text":"the port is 8080","at":1798765749306}');
INSERT INTO board VALUES('style','operator',1798765749260,'small commits');
INSERT INTO log VALUES(1,1798765748431,1,'api','operator','gate','Bash(git push*)');
INSERT INTO log VALUES(2,1798765748556,1,'api','operator','goal','keep it small');
INSERT INTO log VALUES(3,1798765748622,1,'api','operator','budget','500000 tokens');
INSERT INTO log VALUES(4,1798765748685,1,'api','operator','pause','');
INSERT INTO log VALUES(5,1798765749093,1,'api','operator','schedule','1: check CI');
INSERT INTO log VALUES(6,1798765749160,0,'operator','operator','task add','1: endpoint');
INSERT INTO log VALUES(7,1798765749211,0,'operator','operator','task add','2: manual');
INSERT INTO log VALUES(8,1798765749262,0,'operator','operator','board set','style: small commits');
INSERT INTO log VALUES(9,1798765749311,0,'operator','operator','memory add','1: the port is 8080');
INSERT INTO memory VALUES(1,'operator',1798765749306,'the port is 8080');
INSERT INTO messages VALUES(1,1,1,'operator','DO[tokens 1200] wasdelivered, 日本語','delivered',1798765743674,1798765746091,0,0,'receipt from the hook','ok',0);
INSERT INTO messages VALUES(2,1,2,'operator','wascancelled','cancelled',1798765748767,NULL,0,0,'cancelled by operator',NULL,0);
INSERT INTO messages VALUES(3,1,3,'operator','waits first','queued',1798765748903,NULL,0,0,NULL,NULL,0);
INSERT INTO messages VALUES(4,1,4,'operator','waits
second','queued',1798765749008,NULL,0,0,NULL,NULL,0);
INSERT INTO muxes VALUES('/tmp/tmux-0/default','tmux',40,429324,'up');
INSERT INTO needs VALUES(2,1);
INSERT INTO schedules VALUES(1,'{"id":1,"agent":1,"name":"api","by":"operator","text":"check CI","command":false,"timer":{"rhythm":{"every_seconds":86400},"since":1798765749093,"last":null}}');
INSERT INTO tasks VALUES(1,'todo',1,NULL,NULL,'operator',NULL,0,1798765749156,'endpoint',NULL,NULL,NULL);
INSERT INTO tasks VALUES(2,'todo',1,NULL,NULL,'operator',NULL,0,1798765749203,'manual',NULL,NULL,NULL);
INSERT INTO turn_states VALUES(1,'{"open":null,"queued":null,"last":{"excerpt":"ok","outcome":"done","ended_ms":1798765746793},"known_until":1798765746793,"todo":[]}');
INSERT INTO turns VALUES(1,1,1798765746793,'done',0,41,'DO[tokens 1200] wasdelivered, 日本語','ok');
INSERT INTO usage VALUES(1,'claude','2027-01-01',1200,0,20,NULL,0);
COMMIT;
