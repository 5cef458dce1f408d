-- What each member records for themselves. The SQLite schema explains the tables of these names.
-- No policy binds the administrator, so statements on them also test `owner`.

CREATE TABLE notes (owner text DEFAULT session_user, note text, PRIMARY KEY (owner, note));

CREATE TABLE forgotten (
    owner text DEFAULT session_user,
    chat text COLLATE "C",
    path text NOT NULL,
    fingerprint text NOT NULL,
    marks bytea NOT NULL,
    PRIMARY KEY (owner, chat)
);

CREATE TABLE unsettled (
    owner text DEFAULT session_user,
    chat text COLLATE "C",
    PRIMARY KEY (owner, chat)
);

CREATE TABLE underived (
    owner text DEFAULT session_user,
    name text,
    chat text COLLATE "C",
    PRIMARY KEY (owner, name, chat)
);

CREATE TABLE roots (
    owner text DEFAULT session_user,
    path text,
    position bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (owner, path)
);

-- The last three columns are a `records.ResumePoint`, or null.
CREATE TABLE files (
    owner text DEFAULT session_user,
    path text COLLATE "C",
    signature text NOT NULL,
    reader text NOT NULL,
    companions text NOT NULL,
    skipped text NOT NULL,
    unknown text NOT NULL,
    resume_offset bigint,
    resume_checksum numeric,
    resume_state bytea,
    PRIMARY KEY (owner, path)
);

CREATE TABLE holdings (
    owner text DEFAULT session_user,
    chat text COLLATE "C",
    path text COLLATE "C",
    PRIMARY KEY (owner, chat, path)
);
CREATE INDEX ON holdings (owner, path);

CREATE TABLE found_lenses (
    owner text DEFAULT session_user,
    path text COLLATE "C",
    folder text,
    name text,
    markup text NOT NULL,
    record text NOT NULL,
    PRIMARY KEY (owner, path, folder, name)
);

CREATE TABLE title_hints (
    owner text DEFAULT session_user,
    folder text,
    mark text,
    title text NOT NULL,
    PRIMARY KEY (owner, folder, mark)
);

CREATE TABLE marks (
    owner text DEFAULT session_user,
    chat text COLLATE "C",
    folder text NOT NULL,
    marks text[] NOT NULL,
    PRIMARY KEY (owner, chat)
);
CREATE INDEX ON marks (owner, folder);

CALL keep_private('notes');
CALL keep_private('forgotten');
CALL keep_private('unsettled');
CALL keep_private('underived');
CALL keep_private('roots');
CALL keep_private('files');
CALL keep_private('holdings');
CALL keep_private('found_lenses');
CALL keep_private('title_hints');
CALL keep_private('marks');
