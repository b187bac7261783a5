DO $$ BEGIN
  -- A role that may not create tables can use ones that exist.
  IF to_regclass('mcp_sessions_v1') IS NOT NULL THEN RETURN; END IF;

  -- IF NOT EXISTS is not safe against a replica that starts at the same moment. The second look
  -- reads the catalogue itself, since to_regclass may have cached its miss.
  PERFORM pg_advisory_xact_lock(hashtext('mcp_sessions_v1'));
  PERFORM FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'mcp_sessions_v1';
  IF FOUND THEN RETURN; END IF;

  CREATE TABLE mcp_sessions_v1 (
    id text COLLATE "C" PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    epoch bigint NOT NULL,
    holder text COLLATE "C",
    body bytea NOT NULL,
    fields jsonb NOT NULL,
    created bigint NOT NULL,
    idle bigint NOT NULL,
    deadline bigint NOT NULL,
    expires bigint NOT NULL
  );
  CREATE INDEX mcp_sessions_v1_expiries ON mcp_sessions_v1 (scope, expires);
  CREATE INDEX mcp_sessions_v1_holders ON mcp_sessions_v1 (holder) WHERE holder IS NOT NULL;

  -- Spares a sweep from counting rows. A scope's count is the sum of its shards, so that writers
  -- do not queue for one row.
  DROP TABLE IF EXISTS mcp_sessions_v1_counts;
  CREATE TABLE mcp_sessions_v1_counts (
    scope text COLLATE "C",
    shard integer,
    records bigint NOT NULL,
    PRIMARY KEY (scope, shard)
  );
  CREATE OR REPLACE FUNCTION mcp_sessions_v1_count() RETURNS trigger
  LANGUAGE plpgsql SET search_path FROM CURRENT AS $count$ BEGIN
    IF TG_OP = 'TRUNCATE' THEN
      DELETE FROM mcp_sessions_v1_counts;
    ELSE
      INSERT INTO mcp_sessions_v1_counts AS counts
      SELECT scope, pg_backend_pid() % 64, count(*) * TG_ARGV[0]::bigint FROM changed GROUP BY scope
      ON CONFLICT (scope, shard) DO UPDATE SET records = counts.records + excluded.records;
    END IF;
    RETURN NULL;
  END $count$;
  CREATE TRIGGER inserted AFTER INSERT ON mcp_sessions_v1
    REFERENCING NEW TABLE AS changed EXECUTE FUNCTION mcp_sessions_v1_count('1');
  CREATE TRIGGER deleted AFTER DELETE ON mcp_sessions_v1
    REFERENCING OLD TABLE AS changed EXECUTE FUNCTION mcp_sessions_v1_count('-1');
  CREATE TRIGGER truncated AFTER TRUNCATE ON mcp_sessions_v1
    EXECUTE FUNCTION mcp_sessions_v1_count();
END $$
