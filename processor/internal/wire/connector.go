package wire

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// Connector is what one makes of a database's tables under its settings.
type Connector struct {
	Settings
	// Prefix is topic.prefix, or is empty.
	Prefix string
	// Truncates is set if it sends those, and Flattens if its records have no envelope.
	Truncates, Flattens bool
	// Unfollowed names its transforms whose effect is not known.
	Unfollowed []string

	settings map[string]string
	// lists has the regular expressions of each setting that lists some.
	lists   map[string][]*regexp.Regexp
	keys    []namedKey
	routers []router
}

// namedKey is an entry of message.key.columns.
type namedKey struct {
	table   *regexp.Regexp
	columns []*regexp.Regexp
}

// router is a transform that changes a topic's name.
type router struct {
	from *regexp.Regexp
	to   string
	// logical is set for Debezium's own, which names the schemas after the topic, and inKey if that adds the table to the key.
	logical, inKey bool
}

// Advised are the settings that the manual asks for, as far as they shape a record.
var Advised = map[string]string{"column.propagate.source.type": ".*", "skipped.operations": "none", "field.name.adjustment.mode": "avro"}

var (
	listSetting  = regexp.MustCompile(`^((database|schema|table|column)\.(include|exclude)\.list|(column|datatype)\.propagate\.source\.type|column\.(mask|truncate)\..*)$`)
	decimalModes = map[string]schemas.Kind{"string": schemas.Text, "double": schemas.Float}
	groupNumber  = regexp.MustCompile(`\$(\d)`)
)

// NewConnector fails for a setting whose regular expression it cannot read.
func NewConnector(settings map[string]string, mysql bool) (*Connector, error) {
	mode := func(name string) string { return strings.ToLower(strings.TrimSpace(settings[name])) }
	c := &Connector{
		Settings: Settings{
			MySQL: mysql, Decimals: decimalModes[mode("decimal.handling.mode")], Binary: mode("binary.handling.mode"),
			Times: mode("time.precision.mode"), PreciseUnsigned: mode("bigint.unsigned.handling.mode") == "precise",
		},
		Prefix: cmp.Or(settings["topic.prefix"], settings["database.server.name"]), settings: settings, lists: map[string][]*regexp.Regexp{},
		Truncates: !slices.Contains(items(cmp.Or(mode("skipped.operations"), "t"), ","), "t"),
	}
	var faults []error
	compile := func(setting string, patterns ...string) (compiled []*regexp.Regexp) {
		for _, pattern := range patterns {
			re, err := regexp.Compile("(?i)^(?:" + pattern + ")$")
			if err != nil {
				faults = append(faults, fmt.Errorf("the connector's %s has a pattern that driftgate cannot read (%w); give it one that names the same in simpler terms", setting, err))
			}
			compiled = append(compiled, re)
		}
		return compiled
	}
	for name, value := range settings {
		if listSetting.MatchString(name) {
			c.lists[name] = compile(name, items(value, ",")...)
		}
	}
	for _, entry := range items(settings["message.key.columns"], ";") {
		table, columns, _ := strings.Cut(entry, ":")
		c.keys = append(c.keys, namedKey{compile("message.key.columns", table)[0], compile("message.key.columns", items(columns, ",")...)})
	}
	for _, name := range items(settings["transforms"], ",") {
		c.addTransform(name, func(setting string) *regexp.Regexp { return compile(setting, settings[setting])[0] })
	}
	return c, errors.Join(faults...)
}

func items(list, separator string) (items []string) {
	for item := range strings.SplitSeq(list, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func (c *Connector) addTransform(name string, compile func(setting string) *regexp.Regexp) {
	own := "transforms." + name + "."
	replacement := func(setting string) string { return groupNumber.ReplaceAllString(c.settings[own+setting], "$${$1}") }
	switch class := c.settings[own+"type"]; {
	case strings.HasSuffix(class, ".ExtractNewRecordState"):
		c.Flattens = true
		c.Truncates = false
	case c.settings[own+"predicate"] != "":
		c.Unfollowed = append(c.Unfollowed, name)
	case strings.HasSuffix(class, ".RegexRouter"):
		c.routers = append(c.routers, router{from: compile(own + "regex"), to: replacement("replacement")})
	case strings.HasSuffix(class, "LogicalTableRouter"), strings.HasSuffix(class, "LogicalTopicRouter"):
		c.routers = append(c.routers, router{compile(own + "topic.regex"), replacement("topic.replacement"), true, c.settings[own+"key.enforce.uniqueness"] != "false"})
	default:
		c.Unfollowed = append(c.Unfollowed, name)
	}
}

func matchesAny(patterns []*regexp.Regexp, name string) bool {
	return slices.ContainsFunc(patterns, func(re *regexp.Regexp) bool { return re.MatchString(name) })
}

// includes goes by the two lists of a kind of object.
func (c *Connector) includes(kind, name string) bool {
	included := c.lists[kind+".include.list"]
	return (len(included) == 0 || matchesAny(included, name)) && !matchesAny(c.lists[kind+".exclude.list"], name)
}

// Databases lists the entries of database.include.list.
func (c *Connector) Databases() []string { return items(c.settings["database.include.list"], ",") }

// Captures reports whether it sends the changes of a table, given as schema.table.
func (c *Connector) Captures(table string) bool {
	schema, _, _ := strings.Cut(table, ".")
	return c.includes(map[bool]string{true: "database", false: "schema"}[c.MySQL], schema) && c.includes("table", table)
}

// Address is where a table's records go, and how they name it.
type Address struct {
	Topic string
	// Record is the schema.table that their schemas are named after, and InKey the table's name in their key, if that has it.
	Record, InKey string
}

var notInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// AddressOf takes a table as schema.table.
func (c *Connector) AddressOf(table string) Address {
	a := Address{Topic: notInTopic.ReplaceAllString(c.Prefix+"."+table, "_"), Record: table}
	for _, r := range c.routers {
		if !r.from.MatchString(a.Topic) {
			continue
		}
		if r.inKey {
			a.InKey = a.Topic
		}
		if a.Topic = r.from.ReplaceAllString(a.Topic, r.to); r.logical {
			a.Record = strings.TrimPrefix(a.Topic, c.Prefix+".")
		}
	}
	return a
}

// Sends reports whether a column is in the records of changes.
func (c *Connector) Sends(t *database.Table, column database.Column) bool {
	known := column.Type.Kind != "" || c.settings["include.unknown.datatypes"] == "true"
	return known && !column.Unsent && c.includes("column", t.String()+"."+column.Name)
}

// Masks reports whether it masks, hashes or cuts a column's values.
func (c *Connector) Masks(t *database.Table, column database.Column) bool {
	for setting, patterns := range c.lists {
		if (strings.HasPrefix(setting, "column.mask") || strings.HasPrefix(setting, "column.truncate")) && matchesAny(patterns, t.String()+"."+column.Name) {
			return true
		}
	}
	return false
}

// Key names the columns of its records' key.
func (c *Connector) Key(t *database.Table) (key []string) {
	for _, named := range c.keys {
		for _, column := range t.Columns {
			if named.table.MatchString(t.String()) && matchesAny(named.columns, column.Name) {
				key = append(key, column.Name)
			}
		}
	}
	whole := func(index []string) bool {
		return !slices.ContainsFunc(t.Columns, func(column database.Column) bool { return column.Nullable && slices.Contains(index, column.Name) })
	}
	if at := slices.IndexFunc(t.Unique, whole); key == nil && at >= 0 {
		return t.Unique[at]
	}
	return key
}
