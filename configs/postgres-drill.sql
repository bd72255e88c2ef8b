-- What `credturn drill` needs beyond postgres-admin.sql. Run it as the owner of the database that
-- the administrator's URL names.

-- The throwaway gets a schema with one table. Without this the drill runs, but narrows nothing.
GRANT CREATE ON DATABASE postgres TO credturn;

-- Where PUBLIC may not connect to that database, make an empty one, and name it in the URL:
--   CREATE DATABASE credturn;
--   GRANT CREATE ON DATABASE credturn TO credturn;
