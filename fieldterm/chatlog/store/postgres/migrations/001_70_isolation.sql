-- Closes ways in which a member could learn of, or add to, what is not theirs.

-- PostgreSQL may test a member's own cheap condition before a policy, and EXPLAIN ANALYZE shows
-- whether any row got as far as the policy. By comparisons, that spells out any column of any row.
-- The planner counts no cost for a subscript, so this repeat of `read_given` is always tested first.
DO $$
DECLARE
    target regclass;
BEGIN
    FOR target IN SELECT polrelid FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid
        WHERE polname = 'read_given' AND relnamespace = 'fieldterm'::regnamespace
    LOOP
        EXECUTE format(
            'CREATE POLICY given_first ON %s AS RESTRICTIVE FOR SELECT USING ('
            '(SELECT jsonb_object(given, given) FROM given_projects() given)[project] IS NOT NULL)',
            target
        );
    END LOOP;
END
$$;

-- The planner's estimates would likewise spell out the values that it has sampled.
ALTER TABLE chats
    ALTER given_title SET STATISTICS 0, ALTER hinted_title SET STATISTICS 0,
    ALTER opening SET STATISTICS 0, ALTER path SET STATISTICS 0, ALTER folder SET STATISTICS 0;
ALTER TABLE chunks ALTER nodes SET STATISTICS 0, ALTER tools SET STATISTICS 0;
ALTER TABLE images ALTER data SET STATISTICS 0;
ALTER TABLE turns ALTER packed SET STATISTICS 0;
ALTER TABLE commits ALTER subject SET STATISTICS 0;
ALTER TABLE lenses ALTER markup SET STATISTICS 0, ALTER record SET STATISTICS 0;

-- An id wins over a name, so a chat whose id was another's name would be opened in its place.
ALTER TABLE chats ADD CONSTRAINT id_is_not_a_name CHECK (strpos(id, '/') = 0);

-- A sub-agent's edits, commits and cost are shown as its parent's, so both must have one owner.
CREATE FUNCTION detach_from_others_chat() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM chats WHERE id = NEW.parent AND owner != NEW.owner) THEN
        NEW.parent := '';
    END IF;
    RETURN NEW;
END
$$;
REVOKE ALL ON FUNCTION detach_from_others_chat FROM PUBLIC;
CREATE TRIGGER detach_from_others_chat BEFORE INSERT OR UPDATE OF parent ON chats
    FOR EACH ROW WHEN (NEW.parent != '') EXECUTE FUNCTION detach_from_others_chat();
