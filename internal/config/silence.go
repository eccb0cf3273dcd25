package config

import (
	"fmt"
	"strings"
	"time"
)

// Silence is how long a connector may send nothing. Zero leaves that to the pace of its heartbeats.
type Silence struct {
	Off   bool
	Limit time.Duration
}

// UnmarshalText reads auto, off or a duration.
func (s *Silence) UnmarshalText(data []byte) error {
	text := strings.ToLower(strings.ReplaceAll(string(data), " ", ""))
	limit, err := time.ParseDuration(text)
	switch {
	case text == "auto":
		*s = Silence{}
	case text == "off", text == "false": // a tool that rewrites YAML may turn off into false
		*s = Silence{Off: true}
	case err == nil && limit > 0:
		*s = Silence{Limit: limit}
	default:
		return fmt.Errorf("%q is no length of silence; write auto, off, or a duration such as 30s or 5m", data)
	}
	return nil
}
