package operate

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/doctor"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// These checks go by evidence, so every capture that is not listed must give them none.
func TestDoctorFindsALossOnlyInTheCapturesThatShowIt(t *testing.T) {
	t.Parallel()
	checks := []string{"array_dimensions", "end_of_day", "cascades", "ddl_topic", "unsent_columns", "partitions"}
	want := map[string][]string{
		"mysql-cascade":        {"cascades mysql_cascade.frames"},
		"pg-odd-types":         {"array_dimensions public.grids.g", "array_dimensions public.grids.w"},
		"pg-types-text":        {"end_of_day public.times.t3", "end_of_day public.times.t6"},
		"pg-partitions-routed": {"partitions pg_partitions_routed.public.visits"},
		"pg-partitions-plain": {
			"partitions pg_partitions_plain.public.visits", "partitions pg_partitions_plain.public.visits_2024", "partitions pg_partitions_plain.public.visits_2025",
		},
	}
	for _, name := range capture.Names() {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.DuckDB)
			capture.Produce(t, r.Brokers(), r.UseCapture(name).Records)
			code := 0
			if name == "pg-cloudevents" {
				code = 1
			}
			var findings []doctor.Finding
			stdout, _ := r.Command(code, "doctor", "--json")
			require.NoError(t, json.Unmarshal([]byte(stdout), &findings))
			var got []string
			for _, f := range findings {
				for _, object := range f.Objects {
					if slices.Contains(checks, f.Check) {
						got = append(got, f.Check+" "+object)
					}
				}
			}
			assert.Equal(t, want[name], got)
		})
	}
}

func TestDoctorFindsGarbledArraysThatAreNormalized(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	capture.Produce(t, r.Brokers(), r.UseCapture("pg-odd-types", "nested: {arrays: normalize}", "exclude_columns: {public.grids: [g]}").Records)
	found := diagnose(r, 0)
	assert.Contains(t, found["note unsent_columns"].Fix, "include.unknown.datatypes")
	require.NotEmpty(t, found["warning array_dimensions"].Objects)
	for _, column := range found["warning array_dimensions"].Objects {
		assert.True(t, strings.HasPrefix(column, "public.grids.w"), column)
	}
}

func TestDoctorReadsADDLTopicThatThePipelineDoesNot(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	c := capture.Load(t, "mysql-cascade")
	for i, s := range c.Schemas { // as if the connector left site out
		if strings.Contains(s.Subject, "hives") {
			c.Schemas[i].Text = strings.ReplaceAll(s.Text, `"site"`, `"spot"`)
		}
	}
	for i, record := range c.Records {
		if record.Topic == "mysql_cascade" {
			c.Records[i].Timestamp = record.Timestamp.Add(-time.Minute)
		}
	}
	r.RegistryURL = c.Registry(t)
	r.Configure(`topic_pattern: 'mysql_cascade\..*'`)
	c.CreateTopics(t, r.Brokers())
	capture.Produce(t, r.Brokers(), c.Records)
	found := diagnose(r, 0)
	assert.Equal(t, []string{"mysql_cascade.frames"}, found["warning cascades"].Objects)
	assert.Equal(t, []string{"mysql_cascade.hives.site"}, found["note unsent_columns"].Objects)

	_, err := r.Admin.DeleteTopic(t.Context(), "mysql_cascade")
	require.NoError(t, err)
	found = diagnose(r, 0)
	assert.NotContains(t, found, "warning cascades")
	assert.Equal(t, []string{"mysql_cascade"}, found["note ddl_topic"].Objects)
}

// Row 12 has midnight both as a time and as a timetz, which is text in every mode.
func TestDoctorTellsATextTimeFromATimeWithAZone(t *testing.T) {
	t.Parallel()
	for name, endsInRow12 := range map[string]int32{"pg-types": 0, "pg-types-text": 2} {
		r := rig.New(t, rig.Postgres)
		records := slices.DeleteFunc(r.UseCapture(name).Records, func(record capture.Record) bool {
			return !strings.HasSuffix(record.Topic, ".times") || record.Partition != endsInRow12
		})
		capture.Produce(t, r.Brokers(), records)
		_, found := diagnose(r, 0)["note end_of_day"]
		assert.Equal(t, name == "pg-types-text", found, name)
	}
}
