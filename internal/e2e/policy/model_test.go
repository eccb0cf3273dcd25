package policy

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// model is a source table under random DDL and DML, and the records that Debezium would send for it.
type model struct {
	rig    *rig.Rig
	random *rand.Rand
	// unruly lets a whole schema go unseen until later ones are written. No
	// consumer can then tell a column from an earlier namesake, or be sure of a
	// default, so such a model has neither.
	unruly bool

	table   debeziumsim.Table
	writer  *debeziumsim.Writer
	rows    map[int]map[string]any
	dropped []string
	// renamedTo gives a column's next name. No name is renamed twice.
	renamedTo map[string]string
	names     int

	era    int
	log    []entry
	queue  []entry // not yet in Kafka
	shown  int     // the latest era that is
	script []string
}

type entry struct {
	partition int32
	era       int
	records   []*kgo.Record
}

func newModel(r *rig.Rig, seed uint64) *model {
	m := &model{
		rig: r, random: rand.New(rand.NewPCG(seed, 0)), unruly: seed%2 == 1, shown: -1,
		table: rig.Table(fmt.Sprint("seed_", seed), integer("a"), text("b")), rows: map[int]map[string]any{}, renamedTo: map[string]string{},
	}
	m.writer = r.Writer(m.table)
	m.upsert()
	return m
}

func (m *model) emit(partition int, what string, records ...*kgo.Record) {
	e := entry{int32(partition % rig.Partitions), m.era, records}
	m.log, m.queue = append(m.log, e), append(m.queue, e)
	m.script = append(m.script, fmt.Sprintf("p%d %s", e.partition, what))
}

func (m *model) step() {
	switch n, id := m.random.IntN(100), m.random.IntN(9); {
	case n < 22:
		m.alter()
	case n < 25:
		clear(m.rows)
		m.emit(id, "truncate", m.writer.Truncate())
	case n < 37 && m.rows[id] != nil:
		delete(m.rows, id)
		m.emit(id, fmt.Sprint("delete ", id), m.writer.Delete(id)...)
	case n >= 96:
		// After a crash, Debezium sends everything again from an earlier point.
		from := max(0, len(m.log)-1-m.random.IntN(12))
		m.queue, m.script = append(m.queue, m.log[from:]...), append(m.script, fmt.Sprintf("repeat the last %d", len(m.log)-from))
	default:
		m.upsert()
	}
}

func (m *model) upsert() {
	id := m.random.IntN(9)
	old, stored, sent := m.rows[id], map[string]any{"id": id}, row{id}
	for _, c := range m.table.Columns[1:] {
		if c.Type == debeziumsim.Text && old[c.Name] != nil && m.random.IntN(2) == 0 {
			stored[c.Name], sent = old[c.Name], append(sent, placeholder)
			continue
		}
		stored[c.Name] = m.value(c)
		sent = append(sent, stored[c.Name])
	}
	if m.rows[id] = stored; old == nil {
		m.emit(id, fmt.Sprint("insert ", sent), m.writer.Insert(sent))
	} else {
		m.emit(id, fmt.Sprint("update ", sent), m.writer.Update(sent))
	}
}

func (m *model) value(c debeziumsim.Column) any {
	switch n := m.random.IntN(1000); {
	case c.Nullable && n < 150:
		return nil
	case c.Type == debeziumsim.Text:
		return fmt.Sprint("t", n)
	case c.Type == debeziumsim.Int64:
		return 5_000_000_000 + n
	default:
		return n
	}
}

func (m *model) newName() string {
	m.names++
	return fmt.Sprint("c", m.names)
}

// alter changes the table and writes a row, since DDL shows only in records.
func (m *model) alter() {
	c := m.table.Columns[m.random.IntN(len(m.table.Columns))]
	each := func(change func(map[string]any)) {
		for _, stored := range m.rows {
			change(stored)
		}
	}
	switch n := m.random.IntN(8); {
	case c.Name == "id" || n < 2:
		added := m.newColumn()
		m.table = m.table.Add(added)
		each(func(stored map[string]any) { stored[added.Name] = added.Default })
	case n < 4:
		m.table, m.dropped = m.table.Drop(c.Name), append(m.dropped, c.Name)
	case n < 6 || c.Type == debeziumsim.Text || c.Default != nil:
		if slices.Contains(m.dropped, c.Name) {
			return
		}
		name := m.newName()
		m.table, m.renamedTo[c.Name] = m.table.Rename(c.Name, name), name
		each(func(stored map[string]any) { stored[name] = stored[c.Name] })
	case n == 6 && c.Type == debeziumsim.Int32:
		m.table = m.table.Retype(c.Name, debeziumsim.Int64)
	default:
		m.table = m.table.Retype(c.Name, debeziumsim.Text)
	}
	m.era, m.writer = m.era+1, m.rig.Writer(m.table)
	m.script = append(m.script, fmt.Sprint("alter to ", m.table.Columns[1:]))
	m.upsert()
}

func (m *model) newColumn() debeziumsim.Column {
	c := []debeziumsim.Column{integer(m.newName()), text(m.newName())}[m.random.IntN(2)]
	if m.unruly {
		return c
	}
	for _, name := range m.dropped {
		if m.table.Index(name) < 0 && m.random.IntN(2) == 0 {
			c.Name = name
		}
	}
	if m.random.IntN(3) == 0 {
		if c.Nullable, c.Default = false, 5; c.Type == debeziumsim.Text {
			c.Default = "five"
		}
	}
	return c
}

// deliver sends the queue in the source's order, but lets some partitions fall behind.
func (m *model) deliver(all bool) {
	var behind [rig.Partitions]bool
	var held []entry
	for _, e := range m.queue {
		behind[e.partition] = behind[e.partition] || !all && m.random.IntN(6) == 0
		if behind[e.partition] && (m.unruly || e.era <= m.shown) {
			held = append(held, e)
			continue
		}
		for _, earlier := range held {
			if earlier.partition == e.partition {
				m.rig.Send(e.partition, earlier.records...)
			}
		}
		held = slices.DeleteFunc(held, func(earlier entry) bool { return earlier.partition == e.partition })
		m.rig.Send(e.partition, e.records...)
		m.shown = max(m.shown, e.era)
	}
	m.queue, m.script = held, append(m.script, fmt.Sprintf("-- delivered, but for %d", len(held)))
}

// resolution gives the choices of an operator who knows what happened at the
// source. A renamed column may have had further names since, and hops picks one.
func (m *model) resolution(stop control.Message, hops map[string]int) control.Resolution {
	r := control.Resolution{Rename: map[string]string{}}
	for _, c := range stop.Changes {
		later := m.renamedTo[c.Column]
		for range hops[c.Column] {
			later = m.renamedTo[later]
		}
		switch {
		case c.Action != "pause":
		case c.Kind != "column_dropped":
			r.Retype = append(r.Retype, c.Column)
		case later != "":
			r.Rename[c.Column] = later
		default:
			choice := []*[]string{&r.Keep, &r.Empty, &r.Drop}[(len(m.script)+len(c.Column))%3]
			*choice = append(*choice, c.Column)
		}
	}
	return r
}

func (m *model) columns() (names []string) {
	for _, c := range m.table.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (m *model) want() []string {
	lines := []string{}
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		var cells []string
		for _, name := range m.columns() {
			cells = append(cells, strings.Replace(fmt.Sprint(m.rows[id][name]), "<nil>", "NULL", 1))
		}
		lines = append(lines, strings.Join(append(cells, "NULL"), "|")) // nothing is unavailable
	}
	return lines
}
