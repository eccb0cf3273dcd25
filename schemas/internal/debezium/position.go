package debezium

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strconv"
)

// PositionKind says what a Position counts.
type PositionKind uint8

// The kinds of position. They have the names and the values of those in package schemas, which documents their words.
const (
	PostgresPosition  PositionKind = 1
	BinlogPosition    PositionKind = 2
	SQLServerPosition PositionKind = 3
	OraclePosition    PositionKind = 5
)

// Position is a place in the source's log. It is zero where the record gives none.
type Position struct {
	Kind  PositionKind
	Words [3]uint64
}

var (
	errSequence = errors.New(`field "sequence": the text is not a pair of log positions`)
	errBinlog   = errors.New(`fields "file", "pos" and "row": they are not a place in a binary log`)
	errSCN      = errors.New(`fields "commit_scn" and "scn": they are not system change numbers`)
	errLSN      = errors.New(`fields "commit_lsn" and "change_lsn": they are not log sequence numbers`)
)

// postgresPosition reads ["24023128","24023928"], in which either may be null.
func postgresPosition(sequence []byte) (Position, error) {
	commit, committed, rest := cutLSN(sequence, '[')
	current, started, rest := cutLSN(rest, ',')
	switch {
	case string(rest) != "]":
		return Position{}, errSequence
	case committed:
		return Position{Kind: PostgresPosition, Words: [3]uint64{commit, current}}, nil
	case started:
		return Position{Kind: PostgresPosition, Words: [3]uint64{current}}, nil
	}
	return Position{}, nil
}

// cutLSN reads a separator, then null or a quoted number. Nothing is left of text that has neither.
func cutLSN(text []byte, separator byte) (lsn uint64, present bool, rest []byte) {
	const mostDigits = 19
	switch {
	case len(text) < 4 || text[0] != separator:
		return 0, false, nil
	case len(text) > 5 && string(text[1:5]) == "null":
		return 0, false, text[5:]
	}
	end := 2
	for ; end < len(text) && text[end]-'0' <= 9; end++ {
		lsn = lsn*10 + uint64(text[end]-'0')
	}
	if text[1] != '"' || end == 2 || end > 2+mostDigits || end == len(text) || text[end] != '"' {
		return 0, false, nil
	}
	return lsn, true, text[end+1:]
}

func binlogPosition(file []byte, pos, row int64) (Position, error) {
	if len(file) == 0 {
		return Position{}, nil
	}
	number, ok := binlogNumber(file)
	if !ok || pos < 0 || row < 0 {
		return Position{}, errBinlog
	}
	return Position{Kind: BinlogPosition, Words: [3]uint64{number, uint64(pos), uint64(row)}}, nil
}

// binlogNumber reads the number that ends a name such as mysql-bin.000003.
func binlogNumber(file []byte) (number uint64, ok bool) {
	const mostDigits = 18
	digits := file[bytes.LastIndexByte(file, '.')+1:]
	for _, digit := range digits {
		if digit-'0' > 9 {
			return 0, false
		}
		number = number*10 + uint64(digit-'0')
	}
	return number, len(digits) > 0 && len(digits) <= mostDigits
}

func sqlServerPosition(commit, change []byte, serial int64) (Position, error) {
	if noLSN(commit) {
		return Position{}, nil
	}
	var packed [24]byte
	if !decodeLSN(packed[:10], commit) || !noLSN(change) && !decodeLSN(packed[10:20], change) || serial != int64(uint32(serial)) {
		return Position{}, errLSN
	}
	binary.BigEndian.PutUint32(packed[20:], uint32(serial))
	p := Position{Kind: SQLServerPosition}
	for i := range p.Words {
		p.Words[i] = binary.BigEndian.Uint64(packed[8*i:])
	}
	return p, nil
}

// oraclePosition gives none to a change with no commit SCN, as XStream's are: their own SCNs are not in commit order.
func oraclePosition(commit, change []byte, inSnapshot bool) (Position, error) {
	if inSnapshot {
		commit, change = change, nil
	}
	var p Position
	for i, text := range [...][]byte{commit, change} {
		if len(text) == 0 {
			break
		}
		scn, err := strconv.ParseUint(string(text), 10, 64)
		if err != nil {
			return Position{}, errSCN
		}
		p.Kind, p.Words[i] = OraclePosition, scn
	}
	return p, nil
}

func noLSN(text []byte) bool { return len(text) == 0 || string(text) == "NULL" }

// decodeLSN reads 00000027:00000758:0005 into ten bytes.
func decodeLSN(into, text []byte) bool {
	if len(text) != 22 || text[8] != ':' || text[17] != ':' {
		return false
	}
	_, first := hex.Decode(into, text[:8])
	_, second := hex.Decode(into[4:], text[9:17])
	_, third := hex.Decode(into[8:], text[18:])
	return first == nil && second == nil && third == nil
}
