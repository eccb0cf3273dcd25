package scratch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// file is a migration's.
type file struct {
	path       string
	statements []statement
}

// mostFileBytes keeps a wrong path, such as a dump's, from being read whole.
const mostFileBytes = 64 << 20

func readFiles(paths []string, s syntax) (files []file, err error) {
	for _, path := range paths {
		if slices.ContainsFunc(paths, func(other string) bool { return undoes(path, other) }) {
			continue
		}
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		var statements []statement
		if text, err = withoutDown(text); err == nil {
			statements, err = s.split(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, %w", path, err)
		}
		files = append(files, file{path, statements})
	}
	return files, nil
}

var (
	undoWord   = regexp.MustCompile(`(?i)(^|[._-])(down|undo|rollback)([._-])`)
	flywayUndo = regexp.MustCompile(`^U([\d._]+__)`)
)

// undoes reports whether a file is another's way back, as golang-migrate, Diesel, Postgrator and Flyway name those.
func undoes(path, other string) bool {
	name, otherName := filepath.Base(path), filepath.Base(other)
	if version := flywayUndo.FindStringSubmatch(name); version != nil {
		return strings.HasPrefix(otherName, "V"+version[1])
	}
	return path != other && filepath.Dir(path) == filepath.Dir(other) && slices.ContainsFunc([]string{"${1}up$3", "${1}do$3", "$3"}, func(way string) bool {
		return undoWord.ReplaceAllString(name, way) == otherName
	})
}

func scriptOf(files []file) string {
	var script strings.Builder
	for _, f := range files {
		for _, s := range f.statements {
			script.WriteString(s.text + ";\n")
		}
	}
	return script.String()
}

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder; give the files that the release adds, or run your tool on it: check --scratch DSN -- COMMAND", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), mostFileBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > mostFileBytes:
		return "", fmt.Errorf("%s is larger than %d MiB; load data into the scratch database first, and check only the migration", path, mostFileBytes>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return "", fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), nil
}

// These are the lines with which goose, sql-migrate, dbmate, Play, MyBatis, tern and others begin a file's sections.
var (
	toolSection  = regexp.MustCompile(`(?i)^\s*(?:--|#)[-\s]*(?:(?:\+goose\s+|\+migrate\s+|migrate:|!)(up|down)s?\b|//\s*@(UNDO)|create above / drop (below))`)
	plainSection = regexp.MustCompile(`(?i)^\s*--[-\s]*(up|down)(?:\s+migration)?[-\s]*$`)
)

// withoutDown blanks the lines that undo a migration.
func withoutDown(text string) (string, error) {
	lines := strings.Split(text, "\n")
	down, marked := false, false
	for i, line := range lines {
		section := toolSection.FindStringSubmatch(line)
		if plain := plainSection.FindStringSubmatch(line); plain != nil && (marked || strings.EqualFold(plain[1], "up")) {
			section = plain
		} else if plain != nil && strings.Contains(strings.Join(lines[:i], ""), ";") {
			return "", fmt.Errorf("line %d: this may begin the way back, and no line begins the way up; put `-- up` first in the file, or reword the comment", i+1)
		}
		if section != nil {
			down, marked = !strings.EqualFold(section[1], "up"), true
		}
		if down || section != nil {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n"), nil
}
