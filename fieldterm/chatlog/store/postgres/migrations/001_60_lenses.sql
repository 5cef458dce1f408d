-- Lenses. Any member of a project may push a lens over its chats, so a lens has its own owner.

CREATE TABLE lenses (
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    -- The MD5 of CHAT#NAME, since the id of a series can be too long for an index.
    key text COLLATE "C" NOT NULL,
    root text NOT NULL,
    chat text NOT NULL CHECK (octet_length(chat) <= 1 << 16 AND starts_with(chat, root)),
    name text NOT NULL CHECK (name ~ '^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$'),
    markup text NOT NULL CHECK (octet_length(markup) <= 4 << 20),
    record text NOT NULL CHECK (octet_length(record) <= 4 << 20),
    -- A `lens_interface.PushedLens`.
    origin text NOT NULL,
    signature text NOT NULL,
    written bigint NOT NULL,
    PRIMARY KEY (owner, project, key),
    CHECK (key = md5(chat || '#' || name))
);
CREATE INDEX ON lenses USING hash (root);
CALL share_by_project('lenses');

-- The plain chats under each lens. They are all in the lens's project.
CREATE TABLE lens_members (
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    key text COLLATE "C" NOT NULL,
    position integer NOT NULL,
    chat text COLLATE "C" NOT NULL,
    chat_owner text NOT NULL,
    PRIMARY KEY (owner, project, key, position),
    UNIQUE (chat, owner, project, key),
    FOREIGN KEY (owner, project, key) REFERENCES lenses ON DELETE CASCADE,
    FOREIGN KEY (chat, project, chat_owner) REFERENCES chats (id, project, owner)
        ON DELETE CASCADE
);
CALL share_by_project('lens_members');

-- A lens tells what its chats said. It must go when one of them is removed, or moves to a project
-- with other readers, whoever owns the lens.
CREATE FUNCTION remove_lens_of_member() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
BEGIN
    DELETE FROM lenses WHERE (owner, project, key) = (OLD.owner, OLD.project, OLD.key);
    RETURN NULL;
END
$$;
CREATE TRIGGER remove_lens AFTER DELETE ON lens_members
    FOR EACH ROW EXECUTE FUNCTION remove_lens_of_member();

CREATE FUNCTION remove_lenses_of_moved_chat() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
BEGIN
    DELETE FROM lens_members WHERE chat = OLD.id;
    RETURN NEW;
END
$$;
CREATE TRIGGER remove_lenses BEFORE UPDATE OF project, owner ON chats
    FOR EACH ROW WHEN ((OLD.project, OLD.owner) IS DISTINCT FROM (NEW.project, NEW.owner))
    EXECUTE FUNCTION remove_lenses_of_moved_chat();

-- Otherwise a member could attach these to a temporary table, and so choose what OLD holds.
REVOKE ALL ON FUNCTION remove_lens_of_member, remove_lenses_of_moved_chat FROM PUBLIC;
