-- Chats, with their chunks and images. A row that belongs to a chat repeats the chat's project and
-- owner in its foreign key, so that nobody can attach rows to another member's chat.

CREATE TABLE chats (
    id text COLLATE "C" PRIMARY KEY,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    parent text COLLATE "C" NOT NULL DEFAULT '',
    head text,
    sort_key text NOT NULL DEFAULT '',
    path text NOT NULL DEFAULT '',
    source text NOT NULL DEFAULT '',
    source_id text NOT NULL DEFAULT '',
    source_gone boolean NOT NULL DEFAULT false,
    name text NOT NULL DEFAULT '',
    aliases text NOT NULL DEFAULT '[]',  -- A JSON list.
    given_title text,
    hinted_title text,
    opening text NOT NULL DEFAULT '',
    folder text NOT NULL DEFAULT '',
    forked boolean NOT NULL DEFAULT false,
    revision bigint NOT NULL DEFAULT 1,
    blocks bigint NOT NULL DEFAULT 0,
    chars bigint NOT NULL DEFAULT 0,
    user_turns bigint NOT NULL DEFAULT 0,
    branches bigint NOT NULL DEFAULT 0,
    tool_calls bigint NOT NULL DEFAULT 0,
    failures bigint NOT NULL DEFAULT 0,
    input_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    created double precision NOT NULL DEFAULT 0,
    updated double precision NOT NULL DEFAULT 0,
    dropped text NOT NULL DEFAULT '[]',  -- A JSON list of the nodes that the source no longer has.
    activity bytea,  -- A `counts.Activity`, in MessagePack.
    UNIQUE (id, project, owner),
    -- Every list fetches these, so one member must not be able to make them huge.
    CONSTRAINT names_are_short CHECK (
        length(id || parent || coalesce(head, '') || sort_key || path || source || source_id
            || name || aliases || folder) <= 100000
    ),
    CONSTRAINT counts_are_not_negative CHECK (
        least(blocks, chars, user_turns, branches, tool_calls, failures, input_tokens,
            output_tokens) >= 0
    )
);
CREATE INDEX ON chats (updated DESC, id);
CREATE INDEX ON chats (parent);
CREATE INDEX ON chats (project);
CREATE INDEX ON chats (owner);
CALL share_by_project('chats');

-- A source can give any title and any time, so these are mended and not refused.
CREATE FUNCTION limit_titles_and_times() RETURNS trigger
LANGUAGE plpgsql SET search_path = fieldterm, pg_temp AS $$
BEGIN
    NEW.given_title := left(NEW.given_title, 2000);
    NEW.hinted_title := left(NEW.hinted_title, 2000);
    NEW.opening := left(NEW.opening, 2000);
    IF NEW.created NOT BETWEEN 0 AND 2.5e11 THEN NEW.created := 0; END IF;
    IF NEW.updated NOT BETWEEN 0 AND 2.5e11 THEN NEW.updated := 0; END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER limit_titles_and_times BEFORE INSERT OR UPDATE ON chats
    FOR EACH ROW EXECUTE FUNCTION limit_titles_and_times();

-- The administrator needs no grant, so a project can also begin with the administrator's chat.
CREATE FUNCTION add_team_project() RETURNS trigger
LANGUAGE plpgsql SET search_path = fieldterm, pg_temp AS $$
BEGIN
    IF is_administrator() THEN
        INSERT INTO team_projects VALUES (NEW.project) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER add_team_project BEFORE INSERT OR UPDATE OF project ON chats
    FOR EACH ROW EXECUTE FUNCTION add_team_project();

-- A slot is a chunk's key in the indexes. Slots fall as time rises, and a slot times 2^20 (the
-- blocks of a chunk) fits in a bigint.
CREATE TABLE chunks (
    chat text COLLATE "C" NOT NULL,
    number integer NOT NULL CHECK (number >= 0),
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    slot bigint NOT NULL UNIQUE CHECK (slot >= 0 AND slot < 1::bigint << 43),
    nodes bytea NOT NULL,
    tools bytea NOT NULL,
    PRIMARY KEY (chat, number),
    UNIQUE (slot, project, owner),
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
-- Both are compressed already.
ALTER TABLE chunks ALTER nodes SET STORAGE EXTERNAL, ALTER tools SET STORAGE EXTERNAL;
CALL share_by_project('chunks');

-- Each second has 1,024 slots. The sequence gives different ones to members who write at once.
CREATE SEQUENCE slot_offsets MINVALUE 0 MAXVALUE 1023 CYCLE;

CREATE FUNCTION free_slot(chunk_time double precision) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
DECLARE
    seconds bigint := floor(least(greatest(chunk_time, 0), 2 ^ 32));
    oldest bigint := (((1::bigint << 33) - seconds) << 10) - 1;
    candidate bigint := oldest - nextval('slot_offsets');
    spread bigint := 1024;
BEGIN
    WHILE EXISTS (SELECT FROM chunks WHERE slot = candidate) LOOP
        spread := least(spread * 2, 1::bigint << 40);
        candidate := oldest - floor(random() * spread)::bigint;
    END LOOP;
    RETURN candidate;
END
$$;

-- Each chat has its own copy of an image, since a shared one would be shared across projects.
-- `data` is null if the chat shows the image but its bytes were not sent.
CREATE TABLE images (
    chat text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    data bytea,
    PRIMARY KEY (chat, key),
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON images (key);
ALTER TABLE images ALTER data SET STORAGE EXTERNAL;
CALL share_by_project('images');

-- The keys of a chat's turns. Chats that have one in common share history.
CREATE TABLE anchors (
    chat text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    PRIMARY KEY (chat, key),
    FOREIGN KEY (chat, project, owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE INDEX ON anchors (key);
CALL share_by_project('anchors');

-- Members can take back what they pushed, even from a project that they no longer have.
CREATE FUNCTION remove_own_chats(chat_ids text[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
    DELETE FROM chats WHERE id = ANY (chat_ids) AND owner = session_user::text
$$;
