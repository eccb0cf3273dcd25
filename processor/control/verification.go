package control

import (
	"fmt"
	"strings"
	"time"
)

// Verification is the outcome of comparing a table with its source. It holds no key and no value.
type Verification struct {
	Result Result `json:"result"`
	// At is when it ended.
	At time.Time `json:"at"`
	// Rows counts the source's. The next three count what was found, whether or not it is now Mended.
	Rows      int64 `json:"rows"`
	Missing   int64 `json:"missing"`
	Extra     int64 `json:"extra"`
	Different int64 `json:"different"`
	Mended    int64 `json:"mended"`
	// Columns are those in which rows were different.
	Columns []string `json:"columns,omitempty"`
	// Reason says what was not compared or not mended, and why.
	Reason string `json:"reason,omitempty"`
	// Basis and Server tell the table's owner what the result is about.
	Basis  string `json:"basis,omitempty"`
	Server string `json:"server,omitempty"`
}

// Result sums a Verification up.
type Result string

// The results.
const (
	Equal Result = "equal"
	// Mended is equal, after a repair.
	Mended  Result = "mended"
	Differs Result = "differs"
	// Unknown means that the table, or a part of it, could not be compared, and that the rest is equal.
	Unknown Result = "unknown"
)

// IsEqual reports whether the table was left equal to its source.
func (r Result) IsEqual() bool { return r == Equal || r == Mended }

// String words it in one line.
func (v Verification) String() string {
	var parts []string
	switch found := v.Missing + v.Extra + v.Different; {
	case found > 0:
		parts = append(parts, fmt.Sprintf("of %d rows, %d missing, %d extra and %d different", v.Rows, v.Missing, v.Extra, v.Different))
	case v.Result == Equal:
		parts = append(parts, fmt.Sprintf("all %d rows are equal", v.Rows))
	}
	if len(v.Columns) > 0 && len(parts) > 0 {
		parts[0] += ", in " + strings.Join(v.Columns, ", ")
	}
	if v.Mended > 0 {
		parts = append(parts, fmt.Sprintf("%d mended", v.Mended))
	}
	if v.Reason != "" {
		parts = append(parts, v.Reason)
	}
	return strings.Join(parts, "; ")
}

// VerificationProgress is how far a long comparison has got.
type VerificationProgress struct {
	Rows int64 `json:"rows"`
	// Expected is an estimate of the table's rows, or 0.
	Expected int64 `json:"expected"`
}
