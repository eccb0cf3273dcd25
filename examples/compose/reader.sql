-- The role with which driftgate compares the warehouse with this database.
CREATE ROLE reader LOGIN PASSWORD 'reader' IN ROLE pg_read_all_data, pg_read_all_stats;
