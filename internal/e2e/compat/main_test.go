//go:build compat

package compat

import (
	"fmt"
	"os"
	"testing"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
)

const module = "github.com/driftgate/driftgate"

// scratch holds today's program for as long as the tests run.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "driftgate-compat"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := pgtest.Main(m)
	_ = os.RemoveAll(scratch) // A leftover in the temporary folder is no reason to fail.
	os.Exit(code)
}
