//go:build stack

package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/driftgate/driftgate/internal/testenv/binary"
)

func TestExampleWorkflowsStepsJudgeAPullRequest(t *testing.T) {
	t.Parallel()
	program, err := binary.Build(t.TempDir())
	require.NoError(t, err)
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct{ Shell, Run string }
		}
	}
	text, err := os.ReadFile("../../../examples/ci/migrations.yml")
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &workflow))
	script := `commit() { echo "$2" > "migrations/$1"; git add migrations; git -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
		git init -q; mkdir migrations
		commit '1 people.sql' 'CREATE TABLE people (id int PRIMARY KEY, city text);'; BASE=$(git rev-parse HEAD)
		commit '2 town.sql' 'ALTER TABLE people RENAME city TO town;'
	`
	for _, step := range workflow.Jobs["driftgate"].Steps {
		if step.Shell == "bash" {
			script += step.Run
		}
	}
	s := onPostgres(t, "")
	job := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", script)
	job.Dir, job.Env = s.Dir, append(os.Environ(), "SCRATCH_DSN="+s.scratch, "PATH="+filepath.Dir(program)+":"+os.Getenv("PATH"))
	out, _ := job.CombinedOutput()
	assert.Equal(t, 3, job.ProcessState.ExitCode(), string(out))
	assert.Contains(t, string(out), "#### public.people: would stop")
}
