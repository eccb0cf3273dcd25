package debezium

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
)

// BinaryMode is one of Debezium's ways to send bytes as text. It is zero for none.
type BinaryMode struct {
	encode func(dst, src []byte) []byte
	Decode func(dst, src []byte) ([]byte, error)
}

// BinaryModeOf takes the connector's binary.handling.mode.
func BinaryModeOf(name string) (BinaryMode, error) {
	switch name {
	case "", "bytes":
		return BinaryMode{}, nil
	case "base64":
		return BinaryMode{base64.StdEncoding.AppendEncode, base64.StdEncoding.AppendDecode}, nil
	case "base64-url-safe":
		return BinaryMode{base64.URLEncoding.AppendEncode, base64.URLEncoding.AppendDecode}, nil
	case "hex":
		return BinaryMode{hex.AppendEncode, hex.AppendDecode}, nil
	}
	return BinaryMode{}, fmt.Errorf("the binary mode %q is unknown: use bytes, base64, base64-url-safe or hex", name)
}
