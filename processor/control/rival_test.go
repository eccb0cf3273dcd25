package control_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func resumeWith(choices string) string { return command(`"type":"resume",` + choices) }

func TestTwoResumesOfOneStop(t *testing.T) {
	drop := resumeWith(`"drop":["x"]`)
	keep := resumeWith(`"keep":["x"]`)
	force := resumeWith(`"force":true`)
	forcedDrop := resumeWith(`"drop":["x"],"force":true`)
	failed := strings.Replace(stopA, `"type":"stop"`, `"type":"stop","action":"fail"`, 1)
	done := answer("1", "done")
	refused := answer("1", "refused")
	pause := command(`"type":"pause"`)
	unpaused := command(`"type":"answer","stop":"pause-0","command":1,"outcome":"done"`)
	for name, c := range map[string]struct {
		log  []string
		want string
	}{
		"other choices are refused at once":        {[]string{stopA, drop, keep}, "a task:a: task:a:refused"},
		"and stay so once the first is done":       {[]string{stopA, drop, keep, done}, "task:a:refused"},
		"and once the first is refused":            {[]string{stopA, drop, keep, refused}, "a task:a:refused"},
		"a refused resume bars no later one":       {[]string{stopA, drop, refused, keep}, "a task:a:"},
		"the same choices are harmless":            {[]string{stopA, drop, drop, done}, "task:a:done"},
		"in any order":                             {[]string{stopA, resumeWith(`"drop":["x","y"]`), resumeWith(`"drop":["y","x"]`), done}, "task:a:done"},
		"and with force":                           {[]string{stopA, drop, resumeWith(`"drop":["x"],"force":true`), done}, "task:a:done"},
		"force alone keeps what a drop would take": {[]string{failed, forcedDrop, force}, "a task:a: task:a:refused"},
		"so it bars a later drop":                  {[]string{failed, force, forcedDrop}, "a task:a: task:a:refused"},
		"and is refused just after one":            {[]string{failed, forcedDrop, done, resumeWith(`"force":true,"stops":["a"]`)}, "task::refused"},
		"but may be sent twice":                    {[]string{failed, force, force, done}, "task:a:done"},
		"and where success follows a refusal":      {[]string{stopA, drop, drop, refused, done}, "task:a:done"},
		"a plain resume is harmless":               {[]string{stopA, drop, resume, done}, "task:a:done"},
		"a plain resume bars no choice":            {[]string{stopA, resume, drop}, "a task:a: task:a:"},
		"unless it resolves the stop":              {[]string{stopA, resume, drop, done}, "task:a:refused"},
		"a dry run bars no choice":                 {[]string{stopA, resumeWith(`"keep":["x"],"dry_run":true`), drop}, "a task:a: task:a:"},
		"nor is it barred":                         {[]string{stopA, drop, resumeWith(`"keep":["x"],"dry_run":true`)}, "a task:a: task:a:"},
		"parking bars no choice":                   {[]string{stopA, resumeWith(`"park":true`), drop}, "a task:a:parked task:a:"},
		"a resolved stop cannot be parked":         {[]string{stopA, drop, resumeWith(`"park":true`), done}, "task:a:refused"},
		"another stop's choices are no rival":      {[]string{stopA, stopB, drop, resumeWith(`"keep":["y"]`)}, "a b task:a: task:b:"},
		"a pause ends alike under any choice":      {[]string{pause, resume, resumeWith(`"accept":true,"all":true`), unpaused}, "task::done task:pause-0:done"},
		"other choices just after the answer":      {[]string{stopA, drop, done, resumeWith(`"keep":["x"],"stops":["a"]`)}, "task::refused"},
		"the same choices just after the answer":   {[]string{stopA, drop, done, resumeWith(`"drop":["x"],"stops":["a"]`)}, "task::done"},
		"an older member's answer closes the task": {[]string{stopA, drop, keep, done, answer("2", "done")}, ""},
		"and lifts the stop if it did the work":    {[]string{stopA, drop, keep, refused, answer("2", "done")}, ""},
	} {
		assert.Equal(t, c.want, describe(fold(c.log...)), name)
	}
}

func TestTheRefusalOfASecondResumeTellsOfTheFirst(t *testing.T) {
	log := []string{stopA, resumeWith(`"drop":["x"],"by":"ada"`), resumeWith(`"keep":["x"]`)}
	waiting := fold(log...).Pipeline("p").Tasks
	require.Len(t, waiting, 2)
	assert.Contains(t, waiting[1].Summary, "command 1 came first, and is to resolve this stop with --drop x")

	done := command(`"type":"answer","table":"s.a","stop":"a","command":1,"outcome":"done","summary":"resolved: column 'x' dropped"`)
	left := fold(append(log, done)...).Pipeline("p").Tasks
	require.Len(t, left, 1)
	assert.Contains(t, left[0].Summary, "command 1 had already resolved this stop with --drop x (resolved: column 'x' dropped)")
}
