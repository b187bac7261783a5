PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;

BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS mcp_sessions_v1 (
  id TEXT NOT NULL PRIMARY KEY,
  scope TEXT NOT NULL,
  epoch INTEGER NOT NULL,
  holder TEXT,
  body BLOB NOT NULL,
  fields TEXT NOT NULL,
  created INTEGER NOT NULL,
  idle INTEGER NOT NULL,
  deadline INTEGER NOT NULL,
  expires INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS mcp_sessions_v1_expiries ON mcp_sessions_v1 (scope, expires);
CREATE INDEX IF NOT EXISTS mcp_sessions_v1_holders ON mcp_sessions_v1 (holder)
  WHERE holder IS NOT NULL;

-- Spares a sweep from counting rows. Counts left by a table that was dropped start again.
CREATE TABLE IF NOT EXISTS mcp_sessions_v1_counts (
  scope TEXT NOT NULL PRIMARY KEY,
  records INTEGER NOT NULL
);
DELETE FROM mcp_sessions_v1_counts WHERE NOT EXISTS (SELECT 1 FROM mcp_sessions_v1);
CREATE TRIGGER IF NOT EXISTS mcp_sessions_v1_inserted AFTER INSERT ON mcp_sessions_v1 BEGIN
  INSERT INTO mcp_sessions_v1_counts VALUES (new.scope, 1)
  ON CONFLICT (scope) DO UPDATE SET records = records + 1;
END;
CREATE TRIGGER IF NOT EXISTS mcp_sessions_v1_deleted AFTER DELETE ON mcp_sessions_v1 BEGIN
  UPDATE mcp_sessions_v1_counts SET records = records - 1 WHERE scope = old.scope;
END;

COMMIT;
