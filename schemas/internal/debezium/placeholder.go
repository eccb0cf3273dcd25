package debezium

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

const defaultPlaceholder = "__debezium_unavailable_value"

// Placeholder is what Debezium sends in place of a large value that did not change.
type Placeholder []byte

// PlaceholderOf takes the connector's unavailable.value.placeholder. Empty means its default.
func PlaceholderOf(setting string) (Placeholder, error) {
	digits, isHex := strings.CutPrefix(setting, "hex:")
	switch {
	case setting == "":
		return Placeholder(defaultPlaceholder), nil
	case !isHex:
		return Placeholder(setting), nil
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) == 0 {
		return nil, fmt.Errorf("the placeholder %q needs pairs of hexadecimal digits after its prefix", setting)
	}
	return raw, nil
}

// Encodings gives each Avro encoding of the placeholder in a column of type n. No
// value's encoding begins with another's, so to find one is to compare a prefix.
func (p Placeholder) Encodings(n *avro.Node, mode BinaryMode) [][]byte {
	switch n.Type {
	case avro.Bytes:
		return [][]byte{avro.AppendSized(nil, []byte(p))}
	case avro.String:
		forms := [][]byte{avro.AppendSized(nil, p.text())}
		if n.Name == DataPrefix+"Json" { // An hstore.
			quoted := scalar.AppendQuoted(nil, []byte(p.text()))
			forms = append(forms, avro.AppendSized(nil, fmt.Sprintf("{%s:%s}", quoted, quoted)))
		}
		if n.Name == "" && mode.encode != nil {
			forms = append(forms, avro.AppendSized(nil, mode.encode(nil, p)))
		}
		return forms
	case avro.Map:
		if value, optional := n.Item.Unwrap(); value.Type == avro.String {
			pair := avro.AppendSized(avro.AppendPresence(avro.AppendSized(nil, p.text()), optional), p.text())
			return [][]byte{avro.OneBlock(1, pair)}
		}
	case avro.Array:
		return p.arrayEncodings(n, mode)
	}
	return nil
}

func (p Placeholder) arrayEncodings(n *avro.Node, mode BinaryMode) (forms [][]byte) {
	item, optional := n.Item.Unwrap()
	switch {
	case item.Name == DataPrefix+"Uuid":
		return [][]byte{avro.OneBlock(1, avro.AppendSized(avro.AppendPresence(nil, optional), p.uuid()))}
	case item.Type == avro.Int || item.Type == avro.Long:
		var items []byte
		for _, b := range p {
			items = binary.AppendVarint(avro.AppendPresence(items, optional), int64(int8(b)))
		}
		return [][]byte{avro.OneBlock(len(p), items)}
	case item.Type == avro.String || item.Type == avro.Bytes:
		for _, form := range p.Encodings(item, mode) {
			forms = append(forms, avro.OneBlock(1, append(avro.AppendPresence(nil, optional), form...)))
		}
	}
	return forms
}

// text replaces each byte that is not UTF-8, as Java does.
func (p Placeholder) text() string { return string([]rune(string(p))) }

// uuid is Java's UUID.nameUUIDFromBytes.
func (p Placeholder) uuid() []byte {
	sum := md5.Sum(p)
	sum[6], sum[8] = sum[6]&0x0f|0x30, sum[8]&0x3f|0x80
	return scalar.AppendUUID(nil, sum[:])
}
