// Package binary builds driftgate for the tests that run it as a process.
package binary

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// Build compiles the working tree into a folder, and returns the program's path.
// It leaves out the cloud sinks, Iceberg and the debugging tables, which are most of the linking.
func Build(dir string) (string, error) { return build(dir, "nobigquery,nosnowflake,noiceberg") }

// BuildWithIceberg is Build with that sink.
func BuildWithIceberg(dir string) (string, error) { return build(dir, "nobigquery,nosnowflake") }

func build(dir, tags string) (string, error) {
	path := filepath.Join(dir, "driftgate")
	out, err := exec.Command("go", "build", "-tags", tags, "-ldflags=-s -w", "-o", path, "github.com/driftgate/driftgate/cmd/driftgate").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build driftgate: %w\n%s", err, out)
	}
	return path, nil
}
