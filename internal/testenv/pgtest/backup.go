package pgtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Backup crashes the server, keeps a copy of its files, and starts it again.
func (s *Server) Backup() error {
	s.Stop()
	if out, err := exec.Command("cp", "-pR", filepath.Join(s.dir, "data"), filepath.Join(s.dir, "backup")).CombinedOutput(); err != nil {
		return fmt.Errorf("copy PostgreSQL's files: %w\n%s", err, out)
	}
	return s.Start()
}

// Restore crashes the server and starts it from the Backup, which that uses up.
func (s *Server) Restore() error {
	s.Stop()
	data := filepath.Join(s.dir, "data")
	if err := errors.Join(os.RemoveAll(data), os.Rename(filepath.Join(s.dir, "backup"), data)); err != nil {
		return err
	}
	return s.Start()
}
