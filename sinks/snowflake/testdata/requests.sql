-- the first claim
DESCRIBE TABLE "_DG_META"."_DG_TABLES"
CREATE TABLE IF NOT EXISTS "_DG_META"."_DG_TABLES" (pipeline VARCHAR NOT NULL, table_id VARCHAR NOT NULL, format_version NUMBER(19,0) NOT NULL, epoch NUMBER(19,0) NOT NULL, destination_schema VARCHAR, destination_table VARCHAR, state VARCHAR, progress VARCHAR, intent VARCHAR)
CREATE SCHEMA IF NOT EXISTS "_DG_META"
CREATE TABLE IF NOT EXISTS "_DG_META"."_DG_TABLES" (pipeline VARCHAR NOT NULL, table_id VARCHAR NOT NULL, format_version NUMBER(19,0) NOT NULL, epoch NUMBER(19,0) NOT NULL, destination_schema VARCHAR, destination_table VARCHAR, state VARCHAR, progress VARCHAR, intent VARCHAR)
DESCRIBE TABLE "_DG_META"."_DG_REJECTED"
CREATE TABLE IF NOT EXISTS "_DG_META"."_DG_REJECTED" (pipeline VARCHAR NOT NULL, table_id VARCHAR NOT NULL, key_digest VARCHAR NOT NULL, topic VARCHAR NOT NULL, kafka_partition NUMBER(19,0) NOT NULL, kafka_offset NUMBER(19,0) NOT NULL, reason VARCHAR NOT NULL)
CREATE VIEW IF NOT EXISTS "_DG_META"."FRESHNESS" AS SELECT t.pipeline, t.table_id AS source_table, t.destination_schema, t.destination_table, CAST(NULLIF(REGEXP_SUBSTR(t.progress, '^[{]"v":[0-9]+,"freshness":[{][^}]*"source_time":"?([^",}]+)', 1, 1, 'e', 1), '') AS TIMESTAMP_TZ) AS source_time, CAST(NULLIF(REGEXP_SUBSTR(t.progress, '^[{]"v":[0-9]+,"freshness":[{][^}]*"committed_at":"?([^",}]+)', 1, 1, 'e', 1), '') AS TIMESTAMP_TZ) AS committed_at, CAST(NULLIF(REGEXP_SUBSTR(t.progress, '^[{]"v":[0-9]+,"freshness":[{][^}]*"verified_at":"?([^",}]+)', 1, 1, 'e', 1), '') AS TIMESTAMP_TZ) AS verified_at, COALESCE(n.letters, 0) AS dead_letters, (NULLIF(REGEXP_SUBSTR(t.progress, '^[{]"v":[0-9]+,"freshness":[{][^}]*"whole":"?([^",}]+)', 1, 1, 'e', 1), '') = 'true' AND n.letters IS NULL) AS whole FROM "_DG_META"."_DG_TABLES" AS t LEFT JOIN (SELECT pipeline, table_id, COUNT(*) AS letters FROM "_DG_META"."_DG_REJECTED" GROUP BY pipeline, table_id) AS n ON n.pipeline = t.pipeline AND n.table_id = t.table_id WHERE t.destination_table IS NOT NULL
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
BEGIN
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0 WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
ROLLBACK
INSERT INTO "_DG_META"."_DG_TABLES" (pipeline, table_id, format_version, epoch) SELECT ?, ?, 1, 1 FROM (SELECT 1 AS one) AS single WHERE NOT EXISTS (SELECT 1 FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?)
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
BEGIN
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0 WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
INSERT INTO "_DG_META"."_DG_TABLES" (pipeline, table_id, format_version, epoch) SELECT ?, ?, 1, 1 FROM (SELECT 1 AS one) AS single WHERE NOT EXISTS (SELECT 1 FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?)
COMMIT
-- a new table
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
DESCRIBE TABLE "SHOP"."ITEMS"
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8') AND (SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" AS o WHERE LOWER(o.destination_schema) = LOWER(?) AND LOWER(o.destination_table) = LOWER(?) AND NOT (o.pipeline = ? AND o.table_id = ?)) = 0
CREATE TABLE "SHOP"."ITEMS" ("ID" NUMBER(19,0), "DOC" VARIANT)
CREATE SCHEMA IF NOT EXISTS "SHOP"
CREATE TABLE "SHOP"."ITEMS" ("ID" NUMBER(19,0), "DOC" VARIANT)
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULL, destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, ''), state = NULLIF(?, ''), progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
-- a batch
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
CREATE TEMPORARY TABLE _DG_META._DG_STAGE_X (r0 VARCHAR, r1 VARCHAR, r2 VARCHAR, r3 VARCHAR)
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
COPY INTO _DG_META._DG_STAGE_X FROM @_DG_META.%_DG_STAGE_X FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ('N')) ON_ERROR = ABORT_STATEMENT PURGE = TRUE
BEGIN
SELECT COUNT(CASE WHEN s.m1 = 2 AND t."DOC" IS NULL THEN 1 END) FROM (SELECT CAST(f0 AS NUMBER(19,0)) AS c0, PARSE_JSON(f1) AS c1, CAST(f2 AS NUMBER(19,0)) AS m1, CAST(f3 AS NUMBER(19,0)) AS d0 FROM (SELECT SUBSTR(r0, 2) AS f0, SUBSTR(r1, 2) AS f1, SUBSTR(r2, 2) AS f2, SUBSTR(r3, 2) AS f3 FROM _DG_META._DG_STAGE_X) AS staged) AS s LEFT JOIN "SHOP"."ITEMS" AS t ON t."ID" = s.c0
MERGE INTO "SHOP"."ITEMS" AS t USING (SELECT CAST(f0 AS NUMBER(19,0)) AS c0, PARSE_JSON(f1) AS c1, CAST(f2 AS NUMBER(19,0)) AS m1, CAST(f3 AS NUMBER(19,0)) AS d0 FROM (SELECT SUBSTR(r0, 2) AS f0, SUBSTR(r1, 2) AS f1, SUBSTR(r2, 2) AS f2, SUBSTR(r3, 2) AS f3 FROM _DG_META._DG_STAGE_X) AS staged) AS s ON t."ID" = s.c0 WHEN MATCHED AND s.d0 = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET "DOC" = CASE WHEN s.m1 = 0 THEN s.c1 ELSE t."DOC" END WHEN NOT MATCHED AND s.d0 = 0 THEN INSERT ("ID", "DOC") VALUES (s.c0, s.c1)
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
DROP TABLE IF EXISTS _DG_META._DG_STAGE_X
-- new keys
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
CREATE TEMPORARY TABLE _DG_META._DG_STAGE_X (r0 VARCHAR, r1 VARCHAR)
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
COPY INTO _DG_META._DG_STAGE_X FROM @_DG_META.%_DG_STAGE_X FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ('N')) ON_ERROR = ABORT_STATEMENT PURGE = TRUE
BEGIN
MERGE INTO "SHOP"."ITEMS" AS t USING (SELECT CAST(f0 AS NUMBER(19,0)) AS c0, PARSE_JSON(f1) AS c1 FROM (SELECT SUBSTR(r0, 2) AS f0, SUBSTR(r1, 2) AS f1 FROM _DG_META._DG_STAGE_X) AS staged) AS s ON t."ID" = s.c0 WHEN MATCHED THEN UPDATE SET "DOC" = s.c1 WHEN NOT MATCHED THEN INSERT ("ID", "DOC") VALUES (s.c0, s.c1)
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
DROP TABLE IF EXISTS _DG_META._DG_STAGE_X
-- old keys, far apart
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
CREATE TEMPORARY TABLE _DG_META._DG_STAGE_X (r0 VARCHAR, r1 VARCHAR, r2 VARCHAR)
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
COPY INTO _DG_META._DG_STAGE_X FROM @_DG_META.%_DG_STAGE_X FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ('N')) ON_ERROR = ABORT_STATEMENT PURGE = TRUE
BEGIN
MERGE INTO "SHOP"."ITEMS" AS t USING (SELECT CAST(f0 AS NUMBER(19,0)) AS c0, PARSE_JSON(f1) AS c1, CAST(f2 AS NUMBER(19,0)) AS d0 FROM (SELECT SUBSTR(r0, 2) AS f0, SUBSTR(r1, 2) AS f1, SUBSTR(r2, 2) AS f2 FROM _DG_META._DG_STAGE_X) AS staged) AS s ON t."ID" = s.c0 WHEN MATCHED AND s.d0 = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET "DOC" = s.c1 WHEN NOT MATCHED AND s.d0 = 0 THEN INSERT ("ID", "DOC") VALUES (s.c0, s.c1)
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
DROP TABLE IF EXISTS _DG_META._DG_STAGE_X
-- another claim
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 1 WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
-- a new key, of which the sink cannot be sure
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
CREATE TEMPORARY TABLE _DG_META._DG_STAGE_X (r0 VARCHAR, r1 VARCHAR)
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
PUT 'file://_DG_STAGE_X.csv.gz' @_DG_META.%_DG_STAGE_X AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE
COPY INTO _DG_META._DG_STAGE_X FROM @_DG_META.%_DG_STAGE_X FILE_FORMAT = (TYPE = CSV COMPRESSION = GZIP FIELD_OPTIONALLY_ENCLOSED_BY = '"' NULL_IF = ('N')) ON_ERROR = ABORT_STATEMENT PURGE = TRUE
BEGIN
MERGE INTO "SHOP"."ITEMS" AS t USING (SELECT CAST(f0 AS NUMBER(19,0)) AS c0, PARSE_JSON(f1) AS c1 FROM (SELECT SUBSTR(r0, 2) AS f0, SUBSTR(r1, 2) AS f1 FROM _DG_META._DG_STAGE_X) AS staged) AS s ON t."ID" = s.c0 WHEN MATCHED THEN UPDATE SET "DOC" = s.c1 WHEN NOT MATCHED THEN INSERT ("ID", "DOC") VALUES (s.c0, s.c1)
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
DROP TABLE IF EXISTS _DG_META._DG_STAGE_X
-- add, copy and swap
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
DESCRIBE TABLE "SHOP"."ITEMS"
SHOW TABLES LIKE 'ITEMS' IN SCHEMA "SHOP"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
SELECT 1 FROM (SELECT "ID" AS v0 FROM "SHOP"."ITEMS" AS _dg_row) AS drafted WHERE v0 IS DISTINCT FROM CAST(CAST(v0 AS VARCHAR) AS NUMBER(19,0)) LIMIT 1
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8') AND (SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" AS o WHERE LOWER(o.destination_schema) = LOWER(?) AND LOWER(o.destination_table) = LOWER(?) AND NOT (o.pipeline = ? AND o.table_id = ?)) = 0
ALTER TABLE "SHOP"."ITEMS" ADD COLUMN "_DG_NEW_X" VARCHAR
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
BEGIN
UPDATE "SHOP"."ITEMS" AS _dg_row SET "_DG_NEW_X" = CAST("ID" AS VARCHAR) WHERE TRUE
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(intent, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
ALTER TABLE "SHOP"."ITEMS" RENAME COLUMN "ID" TO "_DG_WAS_X"
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
ALTER TABLE "SHOP"."ITEMS" RENAME COLUMN "_DG_NEW_X" TO "ID"
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
ALTER TABLE "SHOP"."ITEMS" DROP COLUMN "_DG_WAS_X"
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULL, destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, ''), state = NULLIF(?, ''), progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
-- whether it has rows
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT 1 FROM "SHOP"."ITEMS" WHERE TRUE LIMIT 1
-- update and remove rows
SELECT pipeline, table_id, format_version, epoch, destination_schema, destination_table, state, progress, intent FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ?
DESCRIBE TABLE "SHOP"."ITEMS"
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
DESCRIBE TABLE "SHOP"."ITEMS"
SELECT policy_name, policy_kind, ref_column_name FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => '"SHOP"."ITEMS"', REF_ENTITY_DOMAIN => 'TABLE'))
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(progress, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8') AND (SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" AS o WHERE LOWER(o.destination_schema) = LOWER(?) AND LOWER(o.destination_table) = LOWER(?) AND NOT (o.pipeline = ? AND o.table_id = ?)) = 0
BEGIN
UPDATE "SHOP"."ITEMS" AS _dg_row SET "ID" = 'a' WHERE TRUE
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULLIF(?, ''), destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(intent, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
BEGIN
DELETE FROM "SHOP"."ITEMS" WHERE TRUE
UPDATE "_DG_META"."_DG_TABLES" SET epoch = epoch + 0, intent = NULL, destination_schema = NULLIF(?, ''), destination_table = NULLIF(?, ''), state = NULLIF(?, ''), progress = NULLIF(?, '') WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0))
COMMIT
SELECT COUNT(*) FROM "_DG_META"."_DG_TABLES" WHERE pipeline = ? AND table_id = ? AND epoch = CAST(? AS NUMBER(19,0)) AND TO_BINARY(COALESCE(intent, ''), 'UTF-8') = TO_BINARY(?, 'UTF-8')
