//go:build stack

package stacktest

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

type composeService struct {
	Image       string
	Healthcheck struct{ Test []string }
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Volumes     []struct{ Type, Source string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

func TestComposeFileIsSound(t *testing.T) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), stack.Program(t, "compose", "docker-compose"), "--profile", "*", "config", "--format", "json")
	cmd.Dir, cmd.Stderr = repository, &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal(out, &project))
	require.Contains(t, project.Services, "driftgate")

	for name, service := range project.Services {
		if service.Image != "" {
			assert.Regexp(t, `:v?\d+\.\d+`, service.Image, "%s needs a pinned image", name)
		}
		for other, dependency := range service.DependsOn {
			if dependency.Condition == "service_healthy" {
				assert.NotEmpty(t, project.Services[other].Healthcheck.Test, "%s waits for the health of %s", name, other)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				assert.NoError(t, err, "%s mounts it", name)
			}
		}
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, "%s must publish on loopback only", name)
		}
	}
}
