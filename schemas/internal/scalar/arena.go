package scalar

// Arena is a reusable buffer for the bytes of values that are not in the record
// as they stand, such as a decimal's digits. The zero Arena is ready for use.
type Arena struct{ buf []byte }

// Reset ends the life of every Value made in the arena, and keeps its memory.
func (a *Arena) Reset() { a.buf = a.buf[:0] }

// Copy returns a copy of b that lasts until Reset.
func (a *Arena) Copy(b []byte) []byte {
	start := len(a.buf)
	a.buf = append(a.buf, b...)
	return a.buf[start:len(a.buf):len(a.buf)]
}

// Buffer returns the arena's memory, to be appended to and then passed to Keep.
// Nothing else may use the arena in between.
func (a *Arena) Buffer() []byte { return a.buf }

// Keep takes over what was appended to the arena's buffer, and returns that part.
func (a *Arena) Keep(grown []byte) []byte {
	start := len(a.buf)
	a.buf = grown
	return grown[start:len(grown):len(grown)]
}
