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
