package check

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const shop = `CREATE TYPE mood AS ENUM ('calm', 'cross');
	CREATE TABLE people (id int PRIMARY KEY, city text, zip text NOT NULL UNIQUE, age int, fee numeric(6, 2), mood mood, ssn text);
	CREATE TABLE visits (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE early PARTITION OF visits FOR VALUES FROM (0) TO (10);
	CREATE PUBLICATION debezium FOR TABLE people;`

func TestWhatTheStreamCannotShowIsSaid(t *testing.T) {
	t.Parallel()
	const alter = "ALTER TABLE people "
	for migration, c := range map[string]struct {
		code     int
		warnings string
	}{
		"CREATE INDEX CONCURRENTLY ON people (age); VACUUM FULL people; LOCK people":                                                              {0, ""},
		alter + "ALTER age TYPE bigint USING age::bigint, ALTER city TYPE text USING CAST(city AS text)":                                          {0, ""},
		alter + "ALTER id TYPE bigint, ALTER age TYPE int USING age * 100":                                                                        {0, "people values_rewritten age"},
		alter + "ALTER fee TYPE numeric(6, 1)":                                                                                                    {3, "people values_rewritten fee"},
		"ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'":                                                                                         {0, "people values_rewritten mood"},
		"ALTER TYPE mood ADD VALUE 'glad'; UPDATE people SET mood = 'glad'":                                                                       {0, ""},
		alter + "RENAME age TO years;" + alter + "ALTER years TYPE bigint":                                                                        {3, "people column_renamed age"},
		alter + "RENAME ssn TO tin":                                                                                                               {3, "people column_renamed ssn"},
		alter + "DROP age, ADD age int":                                                                                                           {0, "people column_beside_private age,people name_reused age"},
		alter + "RENAME city TO t;" + alter + "RENAME zip TO city;" + alter + "RENAME t TO zip":                                                   {0, "people name_reused city,people name_reused zip"},
		alter + "RENAME ssn TO was;" + alter + "ADD ssn text":                                                                                     {0, "people column_beside_private ssn"},
		alter + "ALTER fee TYPE numeric(6, 2) USING fee::int":                                                                                     {0, "people values_rewritten fee"},
		"ALTER TABLE visits ADD n int; ALTER TABLE visits ALTER n TYPE int USING 1":                                                               {0, "early column_filled n"},
		"DO $$ BEGIN EXECUTE format('alter table people alter %I type int using age * 2', 'age'); END $$":                                         {0, "people values_rewritten age"},
		"ALTER TYPE mood RENAME VALUE 'calm' TO 'x'; ALTER TYPE mood RENAME VALUE 'cross' TO 'calm'; ALTER TYPE mood RENAME VALUE 'x' TO 'cross'": {0, "people values_rewritten mood"},
		"ALTER PUBLICATION debezium DROP TABLE people":                                                                                            {0, "people publication_changed"},
		alter + "DROP CONSTRAINT people_pkey, ADD PRIMARY KEY (id) DEFERRABLE":                                                                    {0, "people replica_identity_changed"},
		alter + "ADD passport text":                                                                                                               {0, "people column_beside_private passport"},
		"ALTER TABLE visits ADD note text":                                                                                                        {0, ""},
		"ALTER TABLE visits ADD seen timestamptz DEFAULT now()":                                                                                   {0, "early column_filled seen"},
		"ALTER TABLE visits ADD n int DEFAULT 1; ALTER TABLE visits ALTER n DROP DEFAULT":                                                         {0, "early column_filled n"},
		"ALTER TABLE visits ADD n int; ALTER TABLE visits ALTER n SET DEFAULT 1":                                                                  {0, ""},
		"ALTER TABLE visits ADD n int GENERATED ALWAYS AS (id * 2) STORED":                                                                        {0, "early column_unsent n"},
		alter + "RENAME TO folk":                                                                                                                  {0, "folk table_renamed"},
		"DROP TABLE people":                                                                                                                       {0, "people table_dropped"},
		"DROP TABLE early":                                                                                                                        {0, "early table_dropped"},
		"DROP TABLE people; CREATE TABLE people (LIKE visits INCLUDING ALL)":                                                                      {3, "people table_replaced"},
		alter + "REPLICA IDENTITY USING INDEX people_zip_key":                                                                                     {0, "people replica_identity_changed"},
		alter + "REPLICA IDENTITY FULL":                                                                                                           {0, ""},
		alter + "DROP CONSTRAINT people_pkey, DROP CONSTRAINT people_zip_key":                                                                     {3, "people key_changed"},
		"CREATE TABLE log (line text); CREATE UNLOGGED TABLE cache (line text); CREATE TEMP TABLE t (n int)":                                      {0, "log key_changed"},
	} {
		t.Run(migration, func(t *testing.T) {
			t.Parallel()
			found := onPostgres(t, shop, "exclude_columns: {public.people: [ssn]}").check(c.code, migration, "--offline")
			assert.Equal(t, c.warnings, strings.ReplaceAll(strings.Join(warningsOf(found), ","), "public.", ""))
			for _, f := range found {
				for _, w := range f.Warnings {
					assert.NotEmpty(t, w.Warehouse)
					assert.NotEmpty(t, w.Advice)
				}
			}
		})
	}
}

func TestStatementOnAParentOrAPartition(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop+"ALTER TABLE visits ADD n int;")
	assert.Equal(t, []string{"public.early values_rewritten n"}, warningsOf(s.check(0, "ALTER TABLE visits ALTER n TYPE bigint USING n * 100", "--offline")))
	assert.Equal(t, []string{"public.early table_truncated apply"}, changesOf(s.check(0, "TRUNCATE visits", "--offline")))
	s.exec("CREATE PUBLICATION roots FOR TABLE visits WITH (publish_via_partition_root);")
	found := s.check(0, "TRUNCATE early", "--offline")
	assert.Empty(t, changesOf(found))
	assert.Equal(t, []string{"public.visits partition_changed"}, warningsOf(found))
}

func TestPipelineWithASourceIsJudgedByWhatThatShows(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop, `source: {type: postgres, dsn: "${NO_SUCH_VARIABLE}"}`, "rules: {column_renamed: apply}")
	assert.Equal(t, []string{"public.people column_renamed city apply"}, changesOf(s.check(0, "ALTER TABLE people RENAME city TO town", "--offline")))
	found := s.check(3, "ALTER TABLE people RENAME TO folk; ALTER TABLE folk ADD n int", "--offline")
	assert.Equal(t, []string{"public.folk column_added n apply", "public.people table_renamed pause"}, changesOf(found))
	assert.Equal(t, []string{`ALTER TABLE "public"."people" RENAME TO "folk"`}, found["public.people"].OnceApproved.DDL)
	assert.Empty(t, warningsOf(found))
	assert.Contains(t, changesOf(s.check(3, "DROP TABLE people; CREATE TABLE people (id int PRIMARY KEY)", "--offline")), "public.people table_replaced pause")
}

func TestConnectorsSettingsDecideWhatIsSent(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop, "topics: [shop.public.people]")
	connector := s.file("connector.json", "\ufeff"+`{"name": "shop", "config": {"topic.prefix": "shop", "tasks.max": 1, "decimal.handling.mode": "string",
		"column.exclude.list": "public.people.age", "column.mask.with.8.chars": ".*\\.ssn"}}`)
	const migration = "ALTER TABLE people DROP age, ALTER fee TYPE numeric(9, 4); ALTER TABLE visits DROP CONSTRAINT visits_pkey; TRUNCATE people"
	assert.Equal(t, []string{"public.people column_dropped age pause", "public.people precision_raised fee pause", "public.people table_truncated apply"}, changesOf(s.check(3, migration, "--offline")))
	found := s.check(0, migration, "--offline", "--connector", connector)
	assert.Empty(t, changesOf(found))
	assert.Equal(t, []string{"public.people table_truncated"}, warningsOf(found))
	assert.Equal(t, []string{"public.people column_beside_private ssn"}, warningsOf(s.check(3, "ALTER TABLE people RENAME ssn TO tin", "--offline", "--connector", connector)))
	s.Configure()
	assert.Contains(t, warningsOf(s.check(0, "ALTER TABLE people RENAME TO folk", "--offline", "--connector", connector)), "public.folk column_beside_private age")
	s.Configure("topics: [shop.public.people]")
	assert.Contains(t, s.refused(1, migration, "--offline", "--connector", s.file("other.json", `{"topic.prefix": "crm"}`)), "reads no table of the scratch database, whose topics would be such as crm.public.")
}

func TestOfflineNeedsNoSecretWhateverTheSink(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, shop)
	s.file("driftgate.yaml", `
kafka: {brokers: ["${BROKERS}"], sasl: {mechanism: plain, username: "${NO_USER}", password: "${file:missing}"}}
registry: {url: "${REGISTRY}"}
pipelines:
  - {name: main, topic_pattern: 'eu_\w+\.shop\.public\..*', sink: {type: postgres, dsn: "${WAREHOUSE}"}, nested: {arrays: normalize}}`)
	ddl := s.check(0, "ALTER TABLE people ADD tags varchar(8)[]", "--offline")["public.people"].DDL
	assert.Regexp(t, `CREATE TABLE "public"."people_tags" .*"value" (character varying|varchar)\(8\)`, strings.Join(ddl, ";"))
	assert.Regexp(t, `(?s)WAREHOUSE.*--offline`, s.refused(2, "SELECT 1"))
}

func TestMarkdownShowsNamesAsText(t *testing.T) {
	t.Parallel()
	s := onPostgres(t, `CREATE TABLE people (id int PRIMARY KEY, "a|<b>@c" text);`)
	stdout, _ := s.Command(3, s.args(`ALTER TABLE people RENAME "a|<b>@c" TO "x`+"\n```"+`"`, "--offline", "--markdown")...)
	assert.Contains(t, stdout, "| column\\_dropped | a\\|\\<b\\>\\@\u200bc |")
	assert.NotContains(t, stdout, "\n```")
	assert.Contains(t, stdout, "\n    ALTER TABLE")
}
