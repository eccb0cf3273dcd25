package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// setting is how the scratch database's tables stand to the pipeline: their names in production, and their topics.
type setting struct {
	Input
	connector *wire.Connector
	pattern   *regexp.Regexp
	// streams has, by source table, where the warehouse has got its records from.
	streams map[string]place
	// scratchName is that of a MySQL scratch database, whose tables have their production names in Migration.
	scratchName string
	read        int
	notes       []string
}

// place is where a source table's records go.
type place struct {
	route  policy.Route
	topic  string
	source catalog.Source
}

func newSetting(in Input, stored map[string]store.Snapshot) (*setting, error) {
	s := &setting{Input: in, streams: map[string]place{}, scratchName: in.Migration.Server.Database}
	settings := in.Connector
	if settings == nil {
		settings = maps.Clone(wire.Advised)
		settings["binary.handling.mode"] = in.Pipeline.Binary
	}
	var patternErr, connectorErr error
	s.pattern, patternErr = regexp.Compile("^(?:" + in.TopicPattern + ")$")
	s.connector, connectorErr = wire.NewConnector(settings, in.Migration.Server.Position.Kind == schemas.BinlogPosition)
	if err := errors.Join(patternErr, connectorErr); err != nil {
		return nil, err
	}
	for id, table := range stored {
		for _, stream := range table.State.LiveStreams() {
			if route, read := s.route(order.TopicOf(stream)); read && route.ID == id {
				s.streams[table.State.SourceTable(stream, route.Table)] = place{route, order.TopicOf(stream), table.State.Sources[stream]}
			}
		}
	}
	if err := s.name(); err != nil {
		return nil, err
	}
	if in.Connector == nil {
		s.learn(stored)
	}
	for _, transform := range s.connector.Unfollowed {
		s.notes = append(s.notes, fmt.Sprintf("what the connector's transform %q does to a record is not foreseen", transform))
	}
	return s, nil
}

func (s *setting) route(topic string) (policy.Route, bool) {
	route, read := s.Pipeline.Policy.Route(topic)
	return route, read && (slices.Contains(s.Pipeline.NamedTopics, topic) || s.pattern.MatchString(topic))
}

// placeOf reports false for a table whose records the pipeline does not get.
func (s *setting) placeOf(table string) (place, bool) {
	if p, known := s.streams[table]; known {
		return p, true
	}
	address := s.connector.AddressOf(table)
	p := place{topic: address.Topic, source: catalog.Source{Name: cmp.Or(address.InKey, table), Record: address.Record, InKey: address.InKey != ""}}
	if s.connector.MySQL && !s.connector.Flattens {
		p.source.Server = s.connector.Prefix
	}
	var read bool
	p.route, read = s.route(p.topic)
	return p, read && s.connector.Captures(table)
}

// name finds the topics' prefix and MySQL's database, as those under which most tables are known to the pipeline, and then read by it.
func (s *setting) name() error {
	topics := slices.Concat(s.Pipeline.NamedTopics, []string{example(s.TopicPattern)})
	named := slices.Concat(slices.Collect(maps.Keys(s.Pipeline.Policy.Tables)), slices.Collect(maps.Keys(s.Pipeline.Policy.ExcludeColumns)),
		slices.Collect(maps.Keys(s.Pipeline.Policy.MaskColumns)), s.Pipeline.Policy.ExcludeTables)
	for table, p := range s.streams {
		topics, named = append(topics, p.topic), append(named, table)
	}
	prefixes, databases := []string{s.connector.Prefix}, []string{s.scratchName}
	if s.connector.Prefix == "" {
		prefixes = prefixesOf(topics)
	}
	if s.connector.MySQL && s.Database != "" {
		databases = []string{s.Database}
	} else if s.connector.MySQL {
		databases = slices.Concat(databases, s.connector.Databases(), qualifiersOf(slices.Concat(named, topics)))
	}
	var best [2]int
	prefix, database, tables := prefixes[0], databases[0], s.tableNames()
	for _, s.connector.Prefix = range prefixes {
		for _, candidate := range databases {
			if score := s.score(tables, candidate, named); slices.Compare(score[:], best[:]) > 0 {
				best, prefix, database = score, s.connector.Prefix, candidate
			}
		}
	}
	s.connector.Prefix, s.read = prefix, best[1]
	switch {
	case len(tables) == 0:
		return errors.New("the scratch database has no table, before the migration or after it; give it the schema that production has")
	case s.read == 0:
		return fmt.Errorf("pipeline %s reads no table of the scratch database, whose topics would be such as %s; compare that with topics and topic_pattern, and give --connector if that has another name for it",
			s.Pipeline.Name, s.connector.AddressOf(s.inProduction(tables[0], database)).Topic)
	case s.connector.MySQL:
		s.Migration = inDatabase(s.Migration, database)
	}
	for i, table := range tables {
		p, _ := s.placeOf(s.inProduction(table, database))
		tables[i] = cmp.Or(p.route.Table, table)
	}
	if unmatched := s.Pipeline.Policy.Unmatched(tables); len(unmatched) > 0 {
		s.notes = append(s.notes, "no table of the scratch database matches "+strings.Join(unmatched, ", "))
	}
	return nil
}

func (s *setting) tableNames() (names []string) {
	for _, t := range slices.Concat(s.Migration.Before, s.Migration.Stages[len(s.Migration.Stages)-1].Tables) {
		names = append(names, t.String())
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (s *setting) inProduction(table, database string) string {
	if s.connector.MySQL {
		return database + strings.TrimPrefix(table, s.scratchName)
	}
	return table
}

// score counts the tables that the pipeline names, and those that it reads.
func (s *setting) score(tables []string, database string, named []string) (score [2]int) {
	for _, table := range tables {
		table = s.inProduction(table, database)
		topic := s.connector.AddressOf(table).Topic
		if p, stored := s.streams[table]; stored && p.topic == topic {
			score[0]++
		}
		if _, read := s.placeOf(table); read {
			score[1]++
		}
		if slices.Contains(named, table) {
			score[0]++
		}
	}
	if score[1] == 0 {
		return [2]int{}
	}
	return score
}

func inDatabase(m database.Migration, name string) database.Migration {
	moved := func(tables []database.Table) []database.Table {
		tables = slices.Clone(tables)
		for i := range tables {
			tables[i].Schema = name
		}
		return tables
	}
	m.Server.Database, m.Before, m.Stages = name, moved(m.Before), slices.Clone(m.Stages)
	for i := range m.Stages {
		m.Stages[i].Tables = moved(m.Stages[i].Tables)
	}
	return m
}

// prefixesOf lists what some topics may begin with, the shortest first.
func prefixesOf(topics []string) (prefixes []string) {
	for _, topic := range topics {
		parts := strings.Split(topic, ".")
		for n := range max(len(parts)-1, 1) {
			prefixes = append(prefixes, cmp.Or(strings.Join(parts[:n+1], "."), "x"))
		}
	}
	slices.SortFunc(prefixes, func(a, b string) int {
		return cmp.Or(strings.Count(a, ".")-strings.Count(b, "."), strings.Compare(a, b))
	})
	return slices.Compact(prefixes)
}

// qualifiersOf lists the last but one part of each name.
func qualifiersOf(names []string) (qualifiers []string) {
	for _, name := range names {
		if parts := strings.Split(name, "."); len(parts) > 1 && !strings.ContainsAny(parts[len(parts)-2], "*?[") {
			qualifiers = append(qualifiers, parts[len(parts)-2])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(qualifiers)))
}

// example returns a text that a regular expression matches.
func example(pattern string) string {
	var spell func(re *syntax.Regexp) string
	spell = func(re *syntax.Regexp) (text string) {
		switch re.Op {
		case syntax.OpLiteral:
			return string(re.Rune)
		case syntax.OpCharClass:
			for _, letter := range "x0X_" {
				if regexp.MustCompile(re.String()).MatchString(string(letter)) {
					return string(letter)
				}
			}
			return string(re.Rune[:min(len(re.Rune), 1)])
		case syntax.OpAnyChar, syntax.OpAnyCharNotNL: // People write a dot for a dot.
			return "."
		case syntax.OpStar, syntax.OpPlus:
			return strings.ReplaceAll(spell(re.Sub[0]), ".", "x")
		case syntax.OpAlternate:
			return spell(re.Sub[0])
		}
		for _, part := range re.Sub {
			text += spell(part)
		}
		return text
	}
	re, _ := syntax.Parse(pattern, syntax.Perl) // It has been compiled.
	return spell(re.Simplify())
}

// learn takes the connector's modes from the shapes that it has sent, where there are any.
func (s *setting) learn(stored map[string]store.Snapshot) {
	learnt, met := s.connector.Settings, false
	for _, t := range s.Migration.Before {
		p, known := s.streams[t.String()]
		if !known {
			continue
		}
		state := stored[p.route.ID].State
		shape := mask.ClearShape(state.Last(state.StreamOf(p.topic, p.source)).Shape)
		for _, c := range t.Columns {
			if at := shape.Find(c.Name); at >= 0 {
				learnt.Learn(c, shape.Columns[at])
				met = true
			}
		}
	}
	if met {
		prefix := s.connector.Prefix
		s.connector, _ = wire.NewConnector(map[string]string{"skipped.operations": "none", "field.name.adjustment.mode": "avro"}, learnt.MySQL) // These have no pattern.
		s.connector.Settings, s.connector.Prefix = learnt, prefix
	}
}
