// Package mask turns a column's values into keyed digests: the HMAC-SHA-256 of their text, in lower-case hex.
package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strings"
	"sync"

	"github.com/driftgate/driftgate/schemas"
)

// MinKeyBytes is the size of the hash. A shorter key would be the weaker part.
const MinKeyBytes = sha256.Size

// Type is that of a masked column.
var Type = schemas.Type{Kind: schemas.Text, Size: 2 * sha256.Size}

// Key is safe for concurrent use. A nil Key describes columns, and cannot mask a value.
type Key struct{ hashers sync.Pool }

type hasher struct {
	hash.Hash
	scratch []byte
}

// NewKey returns nil for no secret.
func NewKey(secret []byte) *Key {
	if len(secret) == 0 {
		return nil
	}
	return &Key{sync.Pool{New: func() any { return &hasher{Hash: hmac.New(sha256.New, secret)} }}}
}

// ID tells one key from another, and gives nothing of it away. It is stored, so it must never change.
func (k *Key) ID() string {
	if k == nil {
		return ""
	}
	return k.Text("\x00driftgate mask key")[:16]
}

// Text masks a value that is written as schemas.Format does.
func (k *Key) Text(text string) string {
	if k == nil {
		return strings.Repeat("0", Type.Size)
	}
	return string(k.Value(schemas.Type{Kind: schemas.Text}, schemas.BytesValue([]byte(text)), new(schemas.Arena)).Bytes())
}

// Value leaves alone one that is not Present.
func (k *Key) Value(t schemas.Type, v schemas.Value, arena *schemas.Arena) schemas.Value {
	if v.State() != schemas.Present {
		return v
	}
	h := k.hashers.Get().(*hasher)
	defer k.hashers.Put(h)
	text := v.Bytes()
	if t.Kind != schemas.Text {
		h.scratch = schemas.AppendFormat(h.scratch[:0], t, v)
		text = h.scratch
	}
	h.Reset()
	h.Write(text)
	h.scratch = h.Sum(h.scratch[:0])
	h.scratch = hex.AppendEncode(h.scratch, h.scratch)
	return schemas.BytesValue(arena.Copy(h.scratch[sha256.Size:]))
}

// Column describes a column as it is once masked.
func (k *Key) Column(c schemas.Column) schemas.Column {
	if c.Clear != nil && k == nil {
		return c
	}
	sent := Clear(c)
	c = schemas.Column{
		Name: sent.Name, Field: sent.Field, Child: sent.Child, Type: Type, Nullable: sent.Nullable, StandIn: sent.StandIn,
		Labels: sent.Labels, Comment: sent.Comment, Masked: sent.Masked, Clear: &sent,
	}
	if sent.Bare != nil {
		c.Bare = new(Type)
	}
	if sent.Default != nil {
		c.Default = new(k.Text(*sent.Default))
	}
	return c
}

// Clear undoes Key.Column.
func Clear(c schemas.Column) schemas.Column {
	if c.Clear == nil {
		return c
	}
	sent := *c.Clear
	sent.Name, sent.Field = c.Name, c.Field
	return sent
}

// ClearShape is Clear for each column.
func ClearShape(s schemas.Shape) schemas.Shape {
	s.Columns = slices.Clone(s.Columns)
	for i, c := range s.Columns {
		s.Columns[i] = Clear(c)
	}
	return s
}

// Names lists a shape's masked columns.
func Names(s schemas.Shape) (names []string) {
	for _, c := range s.Columns {
		if c.Clear != nil {
			names = append(names, c.Name)
		}
	}
	return names
}
