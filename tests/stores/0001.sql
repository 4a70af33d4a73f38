PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE agents (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    name    TEXT NOT NULL,
    -- Null while it is on the floor.
    left_at INTEGER,
    -- The JSON of `AgentRow`.
    record  TEXT NOT NULL
) STRICT;
INSERT INTO "agents" VALUES(1,'api',NULL,'{"id":1,"name":"api","harness":"claude","process":{"pid":90,"started":92219},"mux":"tmux","mux_socket":"/tmp/tmux-0/default","server":{"pid":41,"started":92120},"pane":"%1","cwd":"/home/dev/project/api","session":"d122a957-abd2-4cbb-9348-8d9711fb9d1b","transcript":"/home/dev/.claude/projects/-home-dev-project-api/d122a957-abd2-4cbb-9348-8d9711fb9d1b.jsonl","adopted":false,"hooked":true,"held":false,"failing":false,"unseen":true,"leash":{"restraint":{"kind":"pause"},"reason":null,"gates":["Bash(git push*)"],"goal":"keep it small","goal_owed":true,"steers":[],"limits":{"calls":null,"errors":null,"tokens":500000,"cost":null,"seconds":null},"tally":{"spent":{"tokens":0,"cost":0.0,"seconds":0},"rungs":{"tokens":{"limit":500000.0,"warned":false,"stopped_at":null},"cost":{"limit":null,"warned":false,"stopped_at":null},"seconds":{"limit":null,"warned":false,"stopped_at":null}}}},"meter":{"totals":{"input":1200,"cache_read":0,"output":20,"cost":0.0065,"cost_estimated":true},"counted_until":1798208159477,"recent":[{"request":"msg_81ebdbbf511a49b3962ca2d5b0bcc836","at":1798208163895,"tokens":[1200,0,20]}],"context":[1220,1798208163895],"context_size":null,"session_cost":null},"marks":{"snoozed_until":0,"unread":0,"marked_at":0}}');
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
INSERT INTO "log" VALUES(1,1798208165576,1,'api','operator','gate','Bash(git push*)');
INSERT INTO "log" VALUES(2,1798208165635,1,'api','operator','goal','keep it small');
INSERT INTO "log" VALUES(3,1798208165689,1,'api','operator','budget','500000 tokens');
INSERT INTO "log" VALUES(4,1798208165746,1,'api','operator','pause','');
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
INSERT INTO "messages" VALUES(1,1,1,'operator','DO[tokens 1200] wasdelivered, 日本語','delivered',1798208161331,1798208163034,0,0,'receipt from the hook','ok');
INSERT INTO "messages" VALUES(2,1,2,'operator','wascancelled','cancelled',1798208165790,NULL,0,0,'cancelled by operator',NULL);
INSERT INTO "messages" VALUES(3,1,3,'operator','waits first','queued',1798208165931,NULL,0,0,NULL,NULL);
INSERT INTO "messages" VALUES(4,1,4,'operator','waits
second','queued',1798208166025,NULL,0,0,NULL,NULL);
CREATE TABLE muxes (
    socket  TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    pid     INTEGER NOT NULL,
    started INTEGER NOT NULL,
    -- seen, up or down
    mode    TEXT NOT NULL
) STRICT;
INSERT INTO "muxes" VALUES('/tmp/tmux-0/default','tmux',41,92120,'up');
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
INSERT INTO "usage" VALUES(1,'claude','2026-12-25',1200,0,20,0.0065,1);
CREATE INDEX messages_by_agent ON messages (agent, state);
CREATE INDEX usage_by_day ON usage (day, agent);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('agents',1);
INSERT INTO "sqlite_sequence" VALUES('messages',4);
INSERT INTO "sqlite_sequence" VALUES('log',4);
COMMIT;
