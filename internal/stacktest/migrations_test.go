//go:build stack

package stacktest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// life is one source table under seeded changes. Unless it is stealthy, each migration is followed by a write, as
// nothing on the wire shows one before that.
type life struct {
	t      *testing.T
	src    source
	random *rand.Rand
	name   string
	// columns are those beside id and body, all of which take a small integer.
	columns []string
	ids     []int
	serial  int
	// harmless is set while nothing was done that may leave the table in doubt.
	harmless bool
	// spared is set for a table to which nothing else is done.
	spared bool
	// stealthy is set for one that also gets the changes which only the source's catalog shows.
	stealthy bool
	story    []string
	// release, if set, gathers the statements in the place of running them.
	release *[]string
}

// migration is one kind of change. One with a dialect is for that schema's source alone.
type migration struct {
	dialect  string
	harmless bool
	apply    func(*life)
}

const onPostgres, onMySQL = "public", "store"

var migrations = []migration{
	{"", true, func(l *life) { l.add("int") }},
	{"", true, func(l *life) { l.add("int NOT NULL DEFAULT 7") }},
	{onPostgres, false, func(l *life) { l.add("int DEFAULT 7") }},
	{onPostgres, false, func(l *life) { l.add("int NOT NULL DEFAULT 0") }},
	{onPostgres, false, func(l *life) { l.add("int NOT NULL DEFAULT (random() * 100)::int") }},
	{onMySQL, true, func(l *life) { l.add("int DEFAULT 7 AFTER id") }},
	{onMySQL, true, func(l *life) { l.add("int NOT NULL DEFAULT 0") }},
	{onMySQL, false, func(l *life) { l.add("int NOT NULL") }},
	{"", true, func(l *life) { l.alter("DROP COLUMN " + l.takeColumn()) }},
	{"", true, func(l *life) { l.alter("RENAME COLUMN " + l.takeColumn() + " TO " + l.newColumn()) }},
	{onMySQL, true, func(l *life) { l.alter("DROP COLUMN " + l.takeColumn() + ", ADD COLUMN " + l.newColumn() + " int") }},
	{onPostgres, true, func(l *life) { l.retype("ALTER COLUMN %s TYPE bigint") }},
	{onMySQL, true, func(l *life) { l.retype("MODIFY %s bigint") }},
	{onPostgres, false, func(l *life) { l.retype("ALTER COLUMN %s TYPE text") }},
	{onMySQL, true, func(l *life) { l.retype("MODIFY %s bigint FIRST") }},
	{"", false, (*life).swapNames},
	{"", true, func(l *life) { l.run("TRUNCATE " + l.name); l.ids = nil }},
	{"", true, (*life).moveKeys},
	{onPostgres, false, (*life).rename},
	{onMySQL, true, (*life).rename},
	{onMySQL, true, func(l *life) { l.run("DROP TABLE " + l.name); l.create() }},
	{onMySQL, true, func(l *life) { l.run("RENAME TABLE " + l.name + " TO " + l.name + "_" + l.next()); l.create() }},
	{onMySQL, true, (*life).alterOnline},
}

// silentMigrations are those that docs/tables.md lists as not shown on the wire.
var silentMigrations = []migration{
	{onPostgres, false, func(l *life) { l.alter(fmt.Sprintf("ALTER COLUMN %s TYPE int USING %[1]s %% 1000 + 1", l.columns[0])) }},
	{onPostgres, false, func(l *life) { l.run("DROP TABLE " + l.name); l.create() }},
	{onPostgres, false, func(l *life) {
		l.alter("RENAME TO " + l.name + "_" + l.next())
		l.name += fmt.Sprint("_", l.serial)
		l.insert()
	}},
	{onPostgres, false, func(l *life) { l.add("int DEFAULT 7"); l.alter("ALTER " + l.lastColumn() + " DROP DEFAULT") }},
	{onPostgres, false, func(l *life) { l.alter(fmt.Sprintf("DROP %s, ADD %[1]s int", l.lastColumn())) }},
	{onPostgres, false, func(l *life) {
		l.alter("RENAME " + l.takeColumn() + " TO " + l.newColumn())
		l.alter("ALTER " + l.lastColumn() + " TYPE bigint")
	}},
	{onMySQL, false, func(l *life) { l.alter(fmt.Sprintf("MODIFY %s tinyint", l.clamped())) }},
	{onMySQL, false, func(l *life) { l.add("int AS (id * 2) STORED"); l.columns = l.columns[:len(l.columns)-1] }},
}

func (l *life) lastColumn() string { return l.columns[len(l.columns)-1] }

// clamped returns a column that is then left alone, and whose values the next statement may cut to fit.
func (l *life) clamped() string {
	l.run("SET sql_mode = ''")
	return l.takeColumn()
}

func (l *life) qualified() string { return l.src.schema + "." + l.name }

func (l *life) told() string {
	return fmt.Sprintf("seed %d:\n%s", *migrationSeed, strings.Join(l.story, "\n"))
}

func (l *life) run(statement string) {
	l.story = append(l.story, statement[:min(len(statement), 100)])
	if l.release != nil {
		*l.release = append(*l.release, statement)
	} else {
		l.src.run(l.t, statement)
	}
}

func (l *life) next() string {
	l.serial++
	return fmt.Sprint(l.serial)
}

func (l *life) create() {
	l.columns = nil
	l.ids = nil
	l.run(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, %s int, body text, %s int, %s int, %s int)", l.name, l.newColumn(), l.newColumn(), l.newColumn(), l.newColumn()))
	if l.src.schema == onPostgres {
		l.alter("ALTER body SET STORAGE EXTERNAL")
	}
	for range 5 {
		l.insert()
	}
}

func (l *life) alter(clause string) { l.run("ALTER TABLE " + l.name + " " + clause) }

func (l *life) newColumn() string {
	l.columns = append(l.columns, "c"+l.next())
	return l.columns[len(l.columns)-1]
}

func (l *life) takeColumn() string {
	at := l.random.IntN(len(l.columns))
	column := l.columns[at]
	l.columns = slices.Delete(l.columns, at, at+1)
	return column
}

func (l *life) add(definition string) { l.alter("ADD COLUMN " + l.newColumn() + " " + definition) }

// retype changes a column that is then left alone.
func (l *life) retype(clause string) { l.alter(fmt.Sprintf(clause, l.takeColumn())) }

func (l *life) swapNames() {
	a, b := l.takeColumn(), l.takeColumn()
	l.columns = append(l.columns, a, b)
	l.alter("RENAME COLUMN " + a + " TO tmp")
	l.alter("RENAME COLUMN " + b + " TO " + a)
	l.alter("RENAME COLUMN tmp TO " + b)
}

func (l *life) moveKeys() {
	l.run("UPDATE " + l.name + " SET id = id + 1000")
	for i := range l.ids {
		l.ids[i] += 1000
	}
}

func (l *life) rename() {
	name := l.name + "_" + l.next()
	l.alter("RENAME TO " + name)
	l.name = name
	l.update()
}

func (l *life) alterOnline() {
	shadow, old := "_"+l.name+"_gho", "_"+l.name+"_del"
	l.run("CREATE TABLE " + shadow + " LIKE " + l.name)
	l.run("INSERT INTO " + shadow + " SELECT * FROM " + l.name)
	l.run("ALTER TABLE " + shadow + " ADD COLUMN " + l.newColumn() + " int DEFAULT 3")
	l.run("RENAME TABLE " + l.name + " TO " + old + ", " + shadow + " TO " + l.name)
	l.run("DROP TABLE " + old)
}

func (l *life) insert() {
	l.next()
	l.ids = append(l.ids, l.serial)
	values := ""
	for range l.columns {
		values += fmt.Sprint(", ", l.random.IntN(100))
	}
	l.run(fmt.Sprintf("INSERT INTO %s (id, body, %s) VALUES (%d, repeat('%[3]d', 3000)%s)", l.name, strings.Join(l.columns, ", "), l.serial, values))
}

func (l *life) update() {
	l.run(fmt.Sprintf("UPDATE %s SET %s = %d WHERE id = %d", l.name, l.columns[0], 100+l.random.IntN(1e6), l.ids[l.random.IntN(len(l.ids))]))
}

// change makes one migration, and some writes.
func (l *life) change() {
	kinds := migrations
	if l.stealthy && l.random.IntN(3) > 0 {
		kinds = silentMigrations
	}
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(m migration) bool {
		return m.dialect != "" && m.dialect != l.src.schema || l.spared && !m.harmless
	})
	m := kinds[l.random.IntN(len(kinds))]
	l.harmless = l.harmless && m.harmless
	if m.apply(l); !l.stealthy || len(l.ids) == 0 || l.random.IntN(2) == 0 {
		l.write()
	}
}

func (l *life) write() {
	l.insert()
	l.update()
	if len(l.ids) > 3 && l.random.IntN(2) == 0 {
		l.run(fmt.Sprintf("DELETE FROM %s WHERE id = %d", l.name, l.ids[0]))
		l.ids = l.ids[1:]
	}
}
