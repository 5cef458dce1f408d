-- The full-text index. A segment is a run of one chunk's blocks, all of one tier. The GIN index
-- finds the segments that have a query's words, and their blocks are then tested one by one.
-- Indexing each block by itself would cost twice as much, and a common word would match many more
-- rows. `text_segments.py` makes the rows.

CREATE TABLE text_segments (
    slot bigint NOT NULL,
    first_position integer NOT NULL,
    project text NOT NULL,
    owner text NOT NULL DEFAULT session_user,
    tier text NOT NULL CHECK (tier IN ('prose', 'detail')),
    block_count integer NOT NULL CHECK (block_count > 0),
    word_count integer NOT NULL CHECK (word_count >= block_count),
    -- For each block: its position in the chunk, its number of words, and those words in order.
    positions integer[] NOT NULL CHECK (0 <= ALL (positions) AND 1 << 20 > ALL (positions)),
    lengths integer[] NOT NULL CHECK (0 < ALL (lengths)),
    blocks text[] COLLATE "C" NOT NULL,
    words tsvector NOT NULL,
    CHECK (cardinality(array_remove(positions, NULL)) = block_count),
    CHECK (cardinality(array_remove(lengths, NULL)) = block_count),
    CHECK (cardinality(blocks) = block_count),
    PRIMARY KEY (slot, first_position),
    FOREIGN KEY (slot, project, owner) REFERENCES chunks (slot, project, owner)
        ON DELETE CASCADE ON UPDATE CASCADE
) WITH (toast_tuple_target = 256);  -- Narrow rows make it quick to list a common word's segments.
ALTER TABLE text_segments ALTER positions SET STORAGE MAIN, ALTER lengths SET STORAGE MAIN;
CREATE INDEX ON text_segments USING gin (words) WHERE tier = 'prose';
CREATE INDEX ON text_segments USING gin (words) WHERE tier = 'detail';
CALL share_by_project('text_segments');

DO $$
BEGIN
    ALTER TABLE text_segments ALTER blocks SET COMPRESSION lz4, ALTER words SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;  -- A server that was built without LZ4 uses its own, slower method.
END
$$;

-- Under row-level security `@@` cannot use an index, so this function tests membership itself.
-- Its settings make every plan use the GIN index, and never read the words of each row.
CREATE FUNCTION segments_matching(wanted_tier text, wanted_words tsquery)
RETURNS TABLE (slot bigint, first_position integer)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = fieldterm, pg_temp
SET enable_seqscan = off
SET jit = off
SET work_mem = '32MB'
AS $$
DECLARE
    projects text[] := given_projects();
BEGIN
    IF wanted_tier = 'prose' THEN
        RETURN QUERY SELECT s.slot, s.first_position FROM text_segments s
            WHERE s.tier = 'prose' AND s.words @@ wanted_words AND s.project = ANY (projects);
    ELSE
        RETURN QUERY SELECT s.slot, s.first_position FROM text_segments s
            WHERE s.tier = 'detail' AND s.words @@ wanted_words AND s.project = ANY (projects);
    END IF;
END
$$;

-- One segment in 16. A common word is counted here, so that its many segments need not be read.
CREATE INDEX ON text_segments USING gin (words) WHERE hashint8(slot + first_position) % 16 = 0;

-- The segments that match, or a sample if they are many. Each stands for `weight` of them.
-- A generic plan does not know the tier, and so can use only the index of the sample.
CREATE FUNCTION sampled_segments(wanted_tier text, wanted_words tsquery)
RETURNS TABLE (slot bigint, first_position integer, weight integer)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = fieldterm, pg_temp
SET enable_seqscan = off
SET jit = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    projects text[] := given_projects();
BEGIN
    RETURN QUERY WITH sample AS (
        SELECT s.slot, s.first_position, 16 FROM text_segments s
        WHERE hashint8(s.slot + s.first_position) % 16 = 0
            AND s.tier = wanted_tier AND s.words @@ wanted_words AND s.project = ANY (projects)
    ) SELECT * FROM sample WHERE (SELECT count(*) FROM sample) >= 200;
    IF NOT FOUND THEN
        RETURN QUERY SELECT *, 1 FROM segments_matching(wanted_tier, wanted_words);
    END IF;
END
$$;

-- The sums that BM25 needs. Adding them up for each search would read every segment.
CREATE TABLE text_totals (
    owner text NOT NULL,
    project text NOT NULL,
    tier text NOT NULL,
    blocks bigint NOT NULL,
    words bigint NOT NULL,
    PRIMARY KEY (owner, project, tier)
);
ALTER TABLE text_totals ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_given ON text_totals FOR SELECT
    USING (project = ANY ((SELECT given_projects())::text[]));
GRANT SELECT ON text_totals TO PUBLIC;

CREATE FUNCTION update_text_totals() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
BEGIN
    IF TG_OP != 'INSERT' THEN
        UPDATE text_totals AS kept
        SET blocks = kept.blocks - removed.blocks, words = kept.words - removed.words
        FROM (
            SELECT owner, project, tier, sum(block_count) AS blocks, sum(word_count) AS words
            FROM old_segments GROUP BY 1, 2, 3
        ) AS removed
        WHERE (kept.owner, kept.project, kept.tier) = (removed.owner, removed.project, removed.tier);
        DELETE FROM text_totals WHERE blocks = 0;
    END IF;
    IF TG_OP != 'DELETE' THEN
        INSERT INTO text_totals AS kept
        SELECT owner, project, tier, sum(block_count), sum(word_count)
        FROM new_segments GROUP BY 1, 2, 3
        ON CONFLICT (owner, project, tier) DO UPDATE
        SET blocks = kept.blocks + excluded.blocks, words = kept.words + excluded.words;
    END IF;
    RETURN NULL;
END
$$;
-- Otherwise a member could attach it to a temporary table, and write any totals through it.
REVOKE ALL ON FUNCTION update_text_totals FROM PUBLIC;

CREATE TRIGGER add_totals AFTER INSERT ON text_segments REFERENCING NEW TABLE AS new_segments
    FOR EACH STATEMENT EXECUTE FUNCTION update_text_totals();
CREATE TRIGGER move_totals AFTER UPDATE ON text_segments
    REFERENCING OLD TABLE AS old_segments NEW TABLE AS new_segments
    FOR EACH STATEMENT EXECUTE FUNCTION update_text_totals();
CREATE TRIGGER remove_totals AFTER DELETE ON text_segments REFERENCING OLD TABLE AS old_segments
    FOR EACH STATEMENT EXECUTE FUNCTION update_text_totals();
