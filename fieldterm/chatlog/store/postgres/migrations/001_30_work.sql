-- What was done in each chunk of a chat. `work_records` explains the columns.
--
-- `ordinal` keeps the order in which a chunk's rows were found. A B-tree refuses a long value, so
-- text that a chat supplies is either cut, or indexed by its hash. The checks keep one member's
-- rows from breaking another's reading.

CREATE DOMAIN work_time AS double precision NOT NULL CHECK (abs(VALUE) < 'Infinity');
CREATE DOMAIN line_hashes AS bytea NOT NULL CHECK (length(VALUE) % 4 = 0);

CREATE TABLE edits (
    chat text COLLATE "C" NOT NULL,
    chunk integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    ordinal integer NOT NULL DEFAULT 0,
    position integer NOT NULL,
    address text NOT NULL,
    time work_time,
    name text COLLATE "C" NOT NULL,
    path text COLLATE "C" NOT NULL,
    full_path text COLLATE "C" NOT NULL,
    added line_hashes,
    removed line_hashes,
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON edits (chat, chunk);
CREATE INDEX ON edits (name, time);
CALL share_by_project('edits');

CREATE TABLE commits (
    chat text COLLATE "C" NOT NULL,
    chunk integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    ordinal integer NOT NULL DEFAULT 0,
    position integer NOT NULL,
    address text NOT NULL,
    time work_time,
    hash text COLLATE "C" NOT NULL,
    subject text NOT NULL,
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON commits (chat, chunk);
CREATE INDEX ON commits (hash);
CREATE INDEX ON commits (time);
CALL share_by_project('commits');

CREATE TABLE links (
    chat text COLLATE "C" NOT NULL,
    chunk integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    ordinal integer NOT NULL DEFAULT 0,
    address text NOT NULL,
    kind text NOT NULL,
    key text COLLATE "C" NOT NULL,
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON links (chat, chunk);
CREATE INDEX ON links USING hash (key);
CALL share_by_project('links');

-- Evidence that a reader reported is in the chunk `work_rows.REPORTED`.
CREATE TABLE evidence (
    chat text COLLATE "C" NOT NULL,
    chunk integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    kind text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON evidence (chat, chunk);
CREATE INDEX ON evidence (kind);
CALL share_by_project('evidence');

-- Each chat's working folder (see `project_records`). Every chat repeats what is known of its
-- folder, so that a folder's path is seen only with one of its chats, and goes with the last.
-- `root` is null until the folder is placed.
CREATE TABLE chat_folders (
    chat text COLLATE "C" PRIMARY KEY,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    folder text NOT NULL,
    host text NOT NULL,
    path text NOT NULL,
    name text NOT NULL,
    created double precision NOT NULL,
    root text,
    names text[] NOT NULL DEFAULT '{}' CHECK (array_position(names, NULL) IS NULL),
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON chat_folders (owner);
CALL share_by_project('chat_folders');

CREATE TABLE folder_evidence (
    owner text NOT NULL DEFAULT session_user,
    folder text NOT NULL,
    kind text NOT NULL,
    value text NOT NULL
);
CREATE INDEX ON folder_evidence (owner);
CALL keep_private('folder_evidence');
