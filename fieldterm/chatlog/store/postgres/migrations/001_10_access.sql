-- Who may read and write what. A member is a login role, and is always named by session_user,
-- which SET ROLE and SECURITY DEFINER do not change.
--
-- Privileges on tables go to PUBLIC, but only members are given the use of the schema.

GRANT SELECT ON migrations TO PUBLIC;
ALTER TABLE migrations ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_all ON migrations FOR SELECT USING (true);

CREATE TABLE team_projects (project text PRIMARY KEY);

CREATE TABLE grants (
    member text,
    project text REFERENCES team_projects,
    PRIMARY KEY (member, project)
);

-- Whether this is the team's administrator, who owns the tables and so is bound by no policy.
CREATE FUNCTION is_administrator() RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE SET search_path = fieldterm, pg_temp AS $$
    SELECT pg_has_role(session_user, nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'fieldterm'
$$;

-- Test membership with `project = ANY ((SELECT given_projects())::text[])`, which calls this once.
CREATE FUNCTION given_projects() RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = fieldterm, pg_temp AS $$
BEGIN
    IF is_administrator() THEN
        RETURN ARRAY(SELECT project FROM team_projects);
    END IF;
    RETURN ARRAY(SELECT project FROM grants WHERE member = session_user::text);
END
$$;

GRANT SELECT ON team_projects, grants TO PUBLIC;
ALTER TABLE team_projects ENABLE ROW LEVEL SECURITY;
ALTER TABLE grants ENABLE ROW LEVEL SECURITY;
CREATE POLICY read_given ON team_projects FOR SELECT
    USING (project = ANY ((SELECT given_projects())::text[]));
CREATE POLICY read_given ON grants FOR SELECT
    USING (project = ANY ((SELECT given_projects())::text[]));

-- For a table with the columns `project` and `owner`: members read the rows of the projects that
-- they were given, and write only their own rows in those projects.
CREATE PROCEDURE share_by_project(target regclass) LANGUAGE plpgsql AS $$
DECLARE
    is_given text := 'project = ANY ((SELECT fieldterm.given_projects())::text[])';
    is_own text := 'owner = session_user::text AND ' || is_given;
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', target);
    EXECUTE format('CREATE POLICY read_given ON %s FOR SELECT USING (%s)', target, is_given);
    EXECUTE format('CREATE POLICY insert_own ON %s FOR INSERT WITH CHECK (%s)', target, is_own);
    EXECUTE format('CREATE POLICY update_own ON %s FOR UPDATE USING (%s)', target, is_own);
    EXECUTE format('CREATE POLICY delete_own ON %s FOR DELETE USING (%s)', target, is_own);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO PUBLIC', target);
END
$$;

-- For a table with the column `owner`: members read and write only their own rows.
CREATE PROCEDURE keep_private(target regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', target);
    EXECUTE format('CREATE POLICY only_own ON %s USING (owner = session_user::text)', target);
    EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO PUBLIC', target);
END
$$;

REVOKE ALL ON PROCEDURE share_by_project, keep_private FROM PUBLIC;
