-- create
CREATE TABLE `shop`.`items` (`a` INT64, `it_s__p1_4af89f5da0` STRING) CLUSTER BY `a`
-- adds, fills and drops are joined
ALTER TABLE `shop`.`items` ADD COLUMN `a` INT64, ADD COLUMN `it_s__p1_4af89f5da0` STRING
UPDATE `shop`.`items` AS _dg_row SET `a` = CAST('1' AS INT64), `it_s__p1_4af89f5da0` = 'it\'s\n\\' WHERE TRUE
ALTER TABLE `shop`.`items` DROP COLUMN `a`, DROP COLUMN `it_s__p1_4af89f5da0`
-- update and remove rows
UPDATE `shop`.`items` AS _dg_row SET `it_s__p1_4af89f5da0` = `c`, `a` = CAST('1' AS INT64) WHERE (`_dg_position` IS NULL OR `_dg_position` < FROM_HEX('0080')) AND `_dg_source` = 'it\'s' AND `_dg_unavailable` IS NOT NULL AND NOT COALESCE(`_dg_deleted`, FALSE)
DELETE FROM `shop`.`items` WHERE (`_dg_position` IS NULL OR `_dg_position` < FROM_HEX('0080')) AND `_dg_source` = 'it\'s' AND `_dg_unavailable` IS NOT NULL AND NOT COALESCE(`_dg_deleted`, FALSE)
-- rename and drop
ALTER TABLE `shop`.`items` RENAME TO `other`
DROP TABLE IF EXISTS `shop`.`items`
-- integer to decimal
ALTER TABLE `shop`.`items` ALTER COLUMN `v` SET DATA TYPE NUMERIC
-- more digits
ALTER TABLE `shop`.`items` ALTER COLUMN `v` SET DATA TYPE BIGNUMERIC
-- more scale
ALTER TABLE `shop`.`items` ALTER COLUMN `v` SET DATA TYPE BIGNUMERIC
-- boolean, from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS BOOL) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS STRING) WHERE TRUE
-- double, from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS FLOAT64) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = REPLACE(REPLACE(CAST(`v` AS STRING), 'inf', 'Infinity'), 'nan', 'NaN') WHERE TRUE
-- decimal(10,2), from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS NUMERIC) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS STRING) WHERE TRUE
-- bytes, from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = FROM_HEX(SUBSTR(`v`, 3)) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = ('\\x' || TO_HEX(`v`)) WHERE TRUE
-- json, from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = PARSE_JSON(`v`, wide_number_mode => 'round') WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = IF(`v` IS NULL, NULL, TO_JSON_STRING(`v`)) WHERE TRUE
-- date, from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS DATE) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS STRING) WHERE TRUE
-- time(6), from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS TIME) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CASE WHEN FORMAT_TIME('%H:%M:%E6S', `v`) LIKE '%.%' THEN RTRIM(RTRIM(FORMAT_TIME('%H:%M:%E6S', `v`), '0'), '.') ELSE FORMAT_TIME('%H:%M:%E6S', `v`) END WHERE TRUE
-- timestamp(6), from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS DATETIME) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CASE WHEN FORMAT_DATETIME('%E4Y-%m-%dT%H:%M:%E6S', `v`) LIKE '%.%' THEN RTRIM(RTRIM(FORMAT_DATETIME('%E4Y-%m-%dT%H:%M:%E6S', `v`), '0'), '.') ELSE FORMAT_DATETIME('%E4Y-%m-%dT%H:%M:%E6S', `v`) END WHERE TRUE
-- timestamptz(6), from and to text
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = CAST(`v` AS TIMESTAMP) WHERE TRUE
UPDATE `shop`.`items` AS _dg_row SET `_dg_new_column` = (CASE WHEN FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6S', `v`, 'UTC') LIKE '%.%' THEN RTRIM(RTRIM(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6S', `v`, 'UTC'), '0'), '.') ELSE FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6S', `v`, 'UTC') END || 'Z') WHERE TRUE
