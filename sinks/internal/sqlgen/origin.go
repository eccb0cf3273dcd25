package sqlgen

// Origin is the progress that a change starts from. The zero Origin admits any.
type Origin struct {
	known    bool
	progress string
}

// OriginAt admits only this progress. No bytes stand for none stored.
func OriginAt(progress []byte) Origin { return Origin{known: true, progress: string(progress)} }

// Admits reports whether a change may start from the stored progress.
func (o Origin) Admits(stored []byte) bool { return !o.known || o.progress == string(stored) }

// StartingAt makes a Fence change no row unless the origin admits the stored
// progress. That is NULL until there is some, and its column may have a collation.
func (b Builder) StartingAt(s Statement, o Origin) Statement {
	if !o.known {
		return s
	}
	from := b.bind(&s, o.progress)
	s.SQL += " AND " + b.Exact("COALESCE(progress, '')") + " = " + b.Exact(from)
	return s
}
