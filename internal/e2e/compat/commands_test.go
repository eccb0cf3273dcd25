//go:build compat

package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	// flagLine captures the shorthand, the name, the value's placeholder and the default.
	flagLine = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S+)?  .*?(?:\(default (.+)\))?$`)
)

// addCommand adds a command, its flags and all the commands under it, as --help lists them.
func (s surface) addCommand(t *testing.T, p program, words []string) {
	name := strings.Join(append([]string{"driftgate"}, words...), " ")
	help := p.run(t, scratch, append(slices.Clone(words), "--help")...)
	require.Zero(t, help.code, "%s: %s --help\n%s", p.name, name, help.stderr)
	s.add("command: %s", name)
	for _, match := range flagLine.FindAllStringSubmatch(help.stdout, -1) {
		shorthand, flag, placeholder, byDefault := match[1], match[2], match[3], match[4]
		s.add("flag: %s %s", name, flag)
		if placeholder == "" {
			s.add("flag: %s %s needs no value", name, flag)
		} else {
			s.add("flag: %s %s takes a value", name, flag)
		}
		if shorthand != "" {
			s.add("flag: %s %s is also %s", name, flag, shorthand)
		}
		if byDefault != "" {
			s.add("flag: %s %s defaults to %s", name, flag, byDefault)
		}
	}
	if list := commandList.FindStringSubmatch(help.stdout); list != nil {
		for line := range strings.Lines(list[1]) {
			s.addCommand(t, p, append(slices.Clone(words), strings.Fields(line)[0]))
		}
	}
}
