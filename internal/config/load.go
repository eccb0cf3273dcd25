package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// Load reads a configuration file. See Parse.
func Load(file string) (*Config, error) {
	data, err := readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Faults{{File: file, Problem: "no such file; name one with -c, or write one with `driftgate init`"}}
	} else if err != nil {
		return nil, Faults{{File: file, Problem: errors.Unwrap(err).Error()}}
	}
	return Parse(file, data)
}

// maxFileBytes keeps a wrong path, such as the warehouse's, from being read whole.
const maxFileBytes = 4 << 20

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the file is larger than %d MiB; check that it is the right one", maxFileBytes>>20)}
	}
	return data, err
}

// Parse reads a configuration whose relative paths start from the folder of file.
// An unset variable under kafka, registry, http, alerts, a sink or a member's own
// settings is no fault yet: call the matching Need method before using that part.
func Parse(file string, data []byte) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return nil, Faults{{File: file, Problem: err.Error()}}
	}
	c := &Config{source: &source{file: file, dir: dir, lines: map[string]int{}}}
	root, fault := parseYAML(data)
	if fault != nil {
		fault.File = file
		return nil, Faults{*fault}
	}
	d := decoder{source: c.source}
	d.value(nil, root, reflect.ValueOf(c).Elem(), "")
	faults := append(d.faults, c.unsetWhere(func(path []string) bool { return !isLazy(path) })...)
	if len(faults) == 0 {
		c.setDefaults()
		faults = c.validate()
	}
	if len(faults) > 0 {
		return nil, faults.orNil()
	}
	return c, nil
}

var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func parseYAML(data []byte) (*yaml.Node, *Fault) {
	data, fault := toUTF8(data)
	if fault != nil {
		return nil, fault
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Fault{Problem: "the file is empty; `driftgate init` writes a starting point"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(data, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, &Fault{Line: document.Line, Problem: "a second YAML document starts here; list all pipelines in the first"}
		default:
			root = document.Content[0]
		}
	}
}

var unquotedTemplate = regexp.MustCompile(`^[^#]*\bdestination: +\{`)

func syntaxFault(data []byte, err error) *Fault {
	f := &Fault{Line: 1, Problem: "not valid YAML: " + yamlError.ReplaceAllString(err.Error(), "")}
	if match := yamlError.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		f.Line, _ = strconv.Atoi(match[1])
	}
	lines := strings.Split(string(data), "\n")
	near := strings.Join(lines[min(f.Line-1, len(lines)):min(f.Line+1, len(lines))], "\n")
	template := slices.IndexFunc(lines, unquotedTemplate.MatchString) // YAML blames the line on which the pipeline starts
	switch {
	case strings.Contains(f.Problem, "unknown anchor"): // which would quote a password that starts with *
		f.Line, f.Problem = 0, "not valid YAML: an alias has no anchor; put quotes around a value that starts with *"
	case strings.Contains(near, "```"):
		f.Problem += "; remove the ``` lines"
	case strings.Contains(near, "\u00a0"):
		f.Problem += "; replace the no-break space with a plain one"
	case strings.Contains(near, "\t"):
		f.Problem += "; indent with spaces, not tabs"
	case strings.Contains(f.Problem, "escape"):
		f.Problem += "; put single quotes around a value with backslashes"
	case template >= 0:
		f.Line, f.Problem = template+1, "not valid YAML: put single quotes around a destination that starts with {"
	case strings.Contains(near, "${"):
		f.Problem += "; inside [ ] or { }, put quotes around a value with ${...}"
	}
	return f
}

// toUTF8 undoes what editors do to a file: UTF-16, with or without a byte order mark.
func toUTF8(data []byte) ([]byte, *Fault) {
	var err error
	switch {
	case len(data) < 2:
	case data[0] == 0xff && data[1] == 0xfe || data[0] != 0 && data[1] == 0:
		data, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case data[0] == 0xfe && data[1] == 0xff || data[0] == 0:
		data, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	data = bytes.TrimLeft(data, "\ufeff")
	bad := slices.IndexFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool {
		return !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0
	})
	if err != nil || bad >= 0 {
		return nil, &Fault{Line: bad + 1, Problem: "the text is neither UTF-8 nor UTF-16; save the file as UTF-8"}
	}
	return data, nil
}

func (c *Config) setDefaults() {
	c.ControlTopic = cmp.Or(c.ControlTopic, "driftgate.control")
	c.HTTP = cmp.Or(c.HTTP, "127.0.0.1:9464")
	if strings.EqualFold(c.HTTP, HTTPOff) || strings.EqualFold(c.HTTP, "false") {
		c.HTTP = HTTPOff
	}
	c.Registry.IDBytes = cmp.Or(c.Registry.IDBytes, 4)
	if c.Registry.GlueRegion != "" && c.Registry.URL == "" {
		c.Registry.URL = "https://glue." + c.Registry.GlueRegion + ".amazonaws.com"
	}
	// One variable often holds all the brokers.
	c.Kafka.Brokers = strings.Fields(strings.ReplaceAll(strings.Join(c.Kafka.Brokers, " "), ",", " "))
	for i := range c.Pipelines {
		p := &c.Pipelines[i]
		p.Group = cmp.Or(p.Group, p.Name)
		p.DeadLetterTopic = cmp.Or(p.DeadLetterTopic, p.Name+".dlq")
		if _, given := c.source.lines[pathKey([]string{"pipelines", index(i), "flush_interval"})]; !given {
			p.FlushInterval = p.Sink.defaultFlushInterval()
		}
		if _, given := c.source.lines[pathKey([]string{"pipelines", index(i), "verify", "rows_per_second"})]; !given {
			p.Verify.RowsPerSecond = defaultRowsPerSecond
		}
	}
}

// isLazy reports whether only some commands use the value at a path.
func isLazy(path []string) bool {
	if len(path) > 2 && path[0] == "pipelines" {
		return slices.Contains([]string{"sink", "source", "mask_key", "instance_id", "start_from", "flush_interval"}, path[2])
	}
	return len(path) > 0 && slices.Contains([]string{"kafka", "registry", "http", "alerts"}, path[0])
}

func (c *Config) unsetWhere(wanted func(path []string) bool) Faults {
	return slices.DeleteFunc(slices.Clone(c.source.unset), func(f Fault) bool { return !wanted(f.Path) })
}

func (c *Config) need(prefix ...string) error {
	return c.unsetWhere(func(path []string) bool { return hasPrefix(path, prefix) }).orNil()
}

// NeedAll fails if any variable is unset.
func (c *Config) NeedAll() error {
	err := c.need()
	for i := 0; err == nil && i < len(c.Pipelines); i++ {
		err = c.NeedMaskKey(&c.Pipelines[i])
	}
	return err
}

// NeedMaskKey is for a command that handles a pipeline's rows.
func (c *Config) NeedMaskKey(p *Pipeline) error {
	at := c.pathOf(p)
	if err := c.need(under(at, "mask_key")...); err != nil || p.MaskKey != "" || len(p.MaskColumns) == 0 {
		return err
	}
	return Faults{c.source.fault(under(at, "mask_columns"), "masks need a secret; add mask_key: \"${MASK_KEY}\", and make one with `openssl rand -hex 32`")}
}

func (c *Config) pathOf(p *Pipeline) []string {
	return []string{"pipelines", index(slices.IndexFunc(c.Pipelines, func(q Pipeline) bool { return q.Name == p.Name }))}
}

// NeedSink fails if a variable of a pipeline's sink is unset.
func (c *Config) NeedSink(p *Pipeline) error { return c.need(under(c.pathOf(p), "sink")...) }

// NeedRegistry fails if a variable of the registry is unset.
func (c *Config) NeedRegistry() error { return c.need("registry") }
