//go:build stack

package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

func TestAroundAlembic(t *testing.T) {
	alembic := stack.Program(t, "alembic", "alembic")
	s := onPostgres(t, "CREATE TABLE people (id int PRIMARY KEY, city text, age int);")
	out, err := exec.CommandContext(t.Context(), alembic, "-c", filepath.Join(s.Dir, "alembic.ini"), "init", filepath.Join(s.Dir, "migrations")).CombinedOutput()
	require.NoError(t, err, string(out))
	ini, err := os.ReadFile(filepath.Join(s.Dir, "alembic.ini"))
	require.NoError(t, err)
	path := s.file("alembic.ini", strings.Replace(string(ini), "driver://user:pass@localhost/dbname", strings.Replace(s.scratch, "postgres:", "postgresql+psycopg2:", 1), 1))
	s.file("migrations/versions/one.py", `from alembic import op
import sqlalchemy as sa

revision, down_revision = "one", None

def upgrade():
    op.alter_column("people", "city", new_column_name="town")
    op.add_column("people", sa.Column("tier", sa.Text, server_default="basic"))
`)
	stdout, stderr := s.Command(3, "check", rig.Pipeline, "--scratch", s.scratch, "--offline", "--json", "--", alembic, "-c", path, "upgrade", "head")
	assert.Contains(t, stderr, "Running upgrade")
	assert.Equal(t, []string{"public.people column_filled tier", "public.people column_renamed city"}, warningsOf(s.parse(stdout)))
	s.exec("SELECT town FROM people;")
}
