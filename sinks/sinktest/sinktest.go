// Package sinktest is the suite that every sink passes: one test for each
// promise of package sinks, and a benchmark.
package sinktest

import (
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Config tells the suite how to reach a warehouse, and what that can do.
type Config struct {
	// Open returns a sink that is also a sinks.Querier, unless Rows is set; the suite closes
	// it. The warehouse need not be empty, as each test has a schema and a pipeline of its own.
	Open func(t *testing.T) sinks.Sink
	// Rows, for a warehouse with no SQL, returns a table's committed rows: each by
	// column name, as schemas.Format prints it, with NULLs left out. The suite then
	// changes tables only through Alter, leaves them behind, and skips the tests of SQL itself.
	Rows func(t *testing.T, name sinks.Name) []map[string]string
	// SetFormat goes with Rows. It marks a table's bookkeeping as written in another format version.
	SetFormat func(t *testing.T, id sinks.TableID, format int)
	// Quote quotes an identifier. Nil means double quotes.
	Quote func(name string) string
	// Select, if set, wraps a quoted column in what it takes for Query to print
	// it as schemas.Parse reads it. The suite also reads t and f, a zone of +00,
	// a year of five digits or more, and BC after a date.
	Select func(column string, stored schemas.Type) string
	// OpenDying, for a sink whose Alter takes several commits, returns one that
	// acts as if killed just after its nth change took effect. The suite closes it.
	OpenDying func(t *testing.T, n int) sinks.Sink
	// Skip gives, by the name of a test such as "Types/date", the reason why it cannot run here.
	Skip map[string]string
	// Leaks describes goroutines that the warehouse's client keeps for the whole process.
	Leaks []goleak.Option

	Capabilities
}

// Capabilities declares what not every warehouse has. The tests of the rest are skipped.
type Capabilities struct {
	// Infinity is set if dates and timestamps can be infinite.
	Infinity bool
	// WideCalendar is set if they reach before the year 1 and after 9999.
	WideCalendar bool
	// Constraints is set if NOT NULL and DEFAULT work in a table made by hand.
	Constraints bool
	// ViewsBlockDDL is set if a view keeps its columns from being dropped.
	ViewsBlockDDL bool
	// RetypeMovesColumn is set if a retyped column may become the table's last.
	RetypeMovesColumn bool
}

var tests = []struct {
	name string
	run  func(*fixture)
}{
	{"Claim", testClaim},
	{"Checkpoint", testCheckpoint},
	{"Destination", testDestination},
	{"Fencing", testFencing},
	{"FrozenOwner", testFrozenOwner},
	{"WrongProgress", testWrongProgress},
	{"WrongProgressComesFirst", testWrongProgressComesFirst},
	{"NoProgress", testNoProgress},
	{"RightProgress", testRightProgress},
	{"NewerFormat", testNewerFormat},
	{"Notes", testNotes},
	{"Rollback", testRollback},
	{"ConcurrentTables", testConcurrentTables},
	{"Query", testQuery},
	{"Ops", testOps},
	{"LargeBatches", testLargeBatches},
	{"KeptValues", testKeptValues},
	{"Unavailable", testUnavailable},
	{"Append", testAppend},
	{"KeysOnly", testKeysOnly},
	{"CallOrder", testCallOrder},
	{"Truncate", testTruncate},
	{"SoftTruncateSets", testSoftTruncateSets},
	{"Forget", testForget},
	{"Size", testSize},
	{"Adopted", testAdopted},
	{"Stale", testStale},
	{"CountRows", testCountRows},
	{"Emptied", testEmptied},
	{"EmptiedByItsOwner", testEmptiedByItsOwner},
	{"OddNames", testOddNames},
	{"Types", testTypes},
	{"Extremes", testExtremes},
	{"Steps", testSteps},
	{"Fill", testFill},
	{"Retype", testRetype},
	{"RetypeKey", testRetypeKey},
	{"SetKey", testSetKey},
	{"Selections", testSelections},
	{"UpdateRows", testUpdateRows},
	{"CopiedValues", testCopiedValues},
	{"RowsAmongDDL", testRowsAmongDDL},
	{"RefusedRowSteps", testRefusedRowSteps},
	{"UpdateBreaksConstraint", testUpdateBreaksConstraint},
	{"KilledUpdate", testKilledUpdate},
	{"ReadRow", testReadRow},
	{"ReadTypes", testReadTypes},
	{"ScanRows", testScanRows},
	{"ScanManyRows", testScanManyRows},
	{"ScanTypes", testScanTypes},
	{"AlterIsAtomic", testAlterIsAtomic},
	{"KilledAlter", testKilledAlter},
	{"DependentView", testDependentView},
}

func (c Config) skip(t *testing.T) {
	for name, reason := range c.Skip {
		if strings.HasSuffix(t.Name(), "/"+strings.ReplaceAll(name, " ", "_")) {
			t.Skip(reason)
		}
	}
}

// Run tests a sink, and then that it left no goroutine behind. The test that
// calls it must not be parallel, and a server that runs in the process must be up already.
func Run(t *testing.T, config Config) {
	defer goleak.VerifyNone(t, append(slices.Clip(config.Leaks), goleak.IgnoreCurrent())...)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			config.skip(t)
			sink := config.Open(t)
			t.Cleanup(func() {
				if err := sink.Close(); err != nil {
					t.Errorf("close the sink: %v", err)
				}
			})
			f := newFixture(t, config, sink)
			defer f.dropSchema()
			test.run(f)
		})
	}
}
