-- The index of turns, by which chats are ranked. Members write `turns`, and triggers keep
-- `turn_postings` in step with it.

CREATE TABLE turns (
    slot bigint NOT NULL,
    position integer NOT NULL CHECK (position >= 0 AND position < 1 << 20),
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    segment integer NOT NULL,
    time double precision NOT NULL,
    fingerprint bigint NOT NULL,
    packed bytea NOT NULL CHECK (length(packed) <= 16 << 20),
    -- For each of `turn_records.IMPACTS`, the terms that the turn is listed under, between spaces.
    terms_by_impact text[] NOT NULL,
    PRIMARY KEY (slot, position),
    FOREIGN KEY (slot, project, owner) REFERENCES chunks (slot, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
);
CALL share_by_project('turns');

-- The keys of the turns that have a term, at each impact. Every turn has the empty term.
--
-- A segment is about a thousand of one member's turns in one project. So no two members write the
-- same row, a push rewrites only short lists, and a term is counted only where it may be read.
CREATE TABLE turn_postings (
    term text COLLATE "C" NOT NULL,
    project text NOT NULL,
    owner text NOT NULL,
    segment integer NOT NULL,
    turns integer NOT NULL
        GENERATED ALWAYS AS (cardinality(low) + cardinality(middle) + cardinality(high)) STORED,
    low bigint[] NOT NULL,
    middle bigint[] NOT NULL,
    high bigint[] NOT NULL,
    PRIMARY KEY (term, owner, project, segment)
) WITH (fillfactor = 80);
-- Keys hardly compress, and unpacking them would slow every search.
ALTER TABLE turn_postings
    ALTER low SET STORAGE EXTERNAL,
    ALTER middle SET STORAGE EXTERNAL,
    ALTER high SET STORAGE EXTERNAL;
ALTER TABLE turn_postings ENABLE ROW LEVEL SECURITY;
-- IS TRUE keeps the test out of index scans, which would otherwise be repeated for each project.
CREATE POLICY read_given ON turn_postings FOR SELECT
    USING ((project = ANY ((SELECT given_projects())::text[])) IS TRUE);
GRANT SELECT ON turn_postings TO PUBLIC;

-- The segment to which this member's next turns in a project are added.
CREATE FUNCTION open_segment(target_project text) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT coalesce(max(segment + (turns >= 1000)::integer), 0) FROM turn_postings
    WHERE term = '' AND owner = session_user::text AND project = target_project
$$;

-- A turn's terms, each with the index of its impact. The planner inlines this.
CREATE FUNCTION listed_terms(terms_by_impact text[]) RETURNS TABLE (term text, impact integer)
LANGUAGE sql IMMUTABLE AS $$
    SELECT '', 0
    UNION ALL SELECT unnest(string_to_array(terms_by_impact[1], ' ')), 0
    UNION ALL SELECT unnest(string_to_array(terms_by_impact[2], ' ')), 1
    UNION ALL SELECT unnest(string_to_array(terms_by_impact[3], ' ')), 2
$$;

-- Statistics lag behind a first push, and a plan made from them could read the whole table for
-- each statement. The settings leave only lookups by the primary key.
CREATE FUNCTION update_turn_postings() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = fieldterm, pg_temp SET work_mem = '32MB'
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
    IF TG_OP != 'INSERT' THEN
        WITH removed AS (
            SELECT term COLLATE "C", owner, project, segment, count(*) AS turns,
                array_agg((slot << 20) + position) AS keys
            FROM old_turns, listed_terms(terms_by_impact) GROUP BY 1, 2, 3, 4
        ), emptied AS (
            DELETE FROM turn_postings AS kept USING removed
            WHERE (kept.term, kept.owner, kept.project, kept.segment, kept.turns)
                = (removed.term, removed.owner, removed.project, removed.segment, removed.turns)
        )
        UPDATE turn_postings AS kept SET
            low = ARRAY(SELECT unnest(low) EXCEPT ALL SELECT unnest(keys)),
            middle = ARRAY(SELECT unnest(middle) EXCEPT ALL SELECT unnest(keys)),
            high = ARRAY(SELECT unnest(high) EXCEPT ALL SELECT unnest(keys))
        FROM removed
        WHERE (kept.term, kept.owner, kept.project, kept.segment)
            = (removed.term, removed.owner, removed.project, removed.segment)
            AND kept.turns != removed.turns;
    END IF;
    IF TG_OP != 'DELETE' THEN
        INSERT INTO turn_postings AS kept (term, owner, project, segment, low, middle, high)
        SELECT term COLLATE "C", owner, project, segment,
            coalesce(array_agg((slot << 20) + position) FILTER (WHERE impact = 0), '{}'),
            coalesce(array_agg((slot << 20) + position) FILTER (WHERE impact = 1), '{}'),
            coalesce(array_agg((slot << 20) + position) FILTER (WHERE impact = 2), '{}')
        FROM new_turns, listed_terms(terms_by_impact) GROUP BY 1, 2, 3, 4
        ON CONFLICT (term, owner, project, segment) DO UPDATE SET
            low = kept.low || excluded.low,
            middle = kept.middle || excluded.middle,
            high = kept.high || excluded.high;
    END IF;
    RETURN NULL;
END
$$;
-- Otherwise a member could attach it to a temporary table, and write any postings through it.
REVOKE ALL ON FUNCTION update_turn_postings FROM PUBLIC;

CREATE TRIGGER add_postings AFTER INSERT ON turns REFERENCING NEW TABLE AS new_turns
    FOR EACH STATEMENT EXECUTE FUNCTION update_turn_postings();
CREATE TRIGGER move_postings AFTER UPDATE ON turns
    REFERENCING OLD TABLE AS old_turns NEW TABLE AS new_turns
    FOR EACH STATEMENT EXECUTE FUNCTION update_turn_postings();
CREATE TRIGGER remove_postings AFTER DELETE ON turns REFERENCING OLD TABLE AS old_turns
    FOR EACH STATEMENT EXECUTE FUNCTION update_turn_postings();

-- `TurnIndex.posting_lists`, up to the list that spends the budget. It has the caller's rights.
CREATE FUNCTION posting_lists(terms text[], impacts integer[], budget bigint, least_keys bigint)
RETURNS SETOF bigint[] LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    keys bigint[];
BEGIN
    FOR number IN 1 .. cardinality(terms) LOOP
        keys := ARRAY(
            SELECT unnest(CASE impacts[number] WHEN 0 THEN low WHEN 1 THEN middle ELSE high END)
            FROM turn_postings WHERE term = terms[number]
        );
        IF budget IS NOT NULL AND cardinality(keys) > greatest(budget, least_keys) THEN
            keys := ARRAY(SELECT unnest(keys) ORDER BY 1 LIMIT greatest(budget, least_keys));
        END IF;
        RETURN NEXT keys;
        budget := budget - cardinality(keys);
        EXIT WHEN budget <= 0;
    END LOOP;
END
$$;
