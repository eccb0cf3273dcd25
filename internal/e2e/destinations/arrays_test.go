package destinations

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// streamArrays sends the records of a real connector's table with an array of each type.
func streamArrays(r *rig.Rig, settings ...string) {
	c := r.UseCapture("pg-types", append(settings, `topic_pattern: '.*\.arrays'`)...)
	capture.Produce(r.T, r.Brokers(), c.Records)
	r.Flows()
	r.Green()
}

func TestArraysOfScalarsCanBeNative(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		streamArrays(r, "nested: {arrays: native}")
		assert.Equal(t, []string{"-2|NULL|9223372036854775807|a,b||1.24|2026-01-02"},
			r.Select("SELECT ints[1] + ints[3], ints[2], bigs[1], txts[1], txts[2], decs[1] + decs[2], days[1] + 1 FROM public.arrays WHERE id = 11"))
	})
}

func TestAdoptedArrayColumnIsWritten(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Exec("CREATE SCHEMA IF NOT EXISTS public")
		r.Exec("CREATE TABLE public.arrays (id int PRIMARY KEY, ints bigint[], txts text[])")
		streamArrays(r)
		assert.Equal(t, []string{"-3|a,b|4"}, r.Select("SELECT ints[3], txts[1], array_length(txts, 1) FROM public.arrays WHERE id = 11"))
	})
}
