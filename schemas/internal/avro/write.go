package avro

import "encoding/binary"

// AppendPresence writes the union index, if there is one, that says that a value follows.
func AppendPresence(b []byte, optional Nullability) []byte {
	switch {
	case optional.Branches == 0:
		return b
	case optional.NullIndex == 0:
		return binary.AppendVarint(b, 1)
	}
	return binary.AppendVarint(b, 0)
}

// AppendSized writes a string or bytes: the length, then the content.
func AppendSized[T string | []byte](b []byte, content T) []byte {
	return append(binary.AppendVarint(b, int64(len(content))), content...)
}

// OneBlock makes an array or a map of count items that are already encoded.
func OneBlock(count int, items []byte) []byte {
	return append(append(binary.AppendVarint(nil, int64(count)), items...), 0)
}
