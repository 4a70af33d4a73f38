-- The ten ports of each worktree that has been given any.
CREATE TABLE worktree_ports (
    path  TEXT PRIMARY KEY,
    first INTEGER NOT NULL UNIQUE
) STRICT;

-- The `.muxhive.toml` whose commands the person has allowed, for each repository.
CREATE TABLE allowed_commands (
    -- The folder that all the repository's worktrees share, such as `/home/ann/shop/.git`.
    repository TEXT PRIMARY KEY,
    -- The SHA-256 of the file.
    digest     TEXT NOT NULL
) STRICT;
