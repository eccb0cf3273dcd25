package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"

	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// books is a session for the bookkeeping, which must take any name: otherwise the
// stop that a name causes could not be stored. A character that the database's
// encoding lacks is stored as JSON's escape for it, so stored JSON keeps its meaning.
type books struct{ session *session }

// escapes also matches an escaped backslash, so that a u which follows one starts no escape.
var escapes = regexp.MustCompile(`\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4}`)

// queue is session.queue.
func (b books) queue(ctx context.Context, s sqlgen.Statement) (int, error) {
	s, err := b.escaped(ctx, s)
	if err != nil {
		return noResult, err
	}
	return b.session.queue(s), nil
}

// Exec implements ledger.Session.
func (b books) Exec(ctx context.Context, s sqlgen.Statement) (int64, error) {
	s, err := b.escaped(ctx, s)
	if err != nil {
		return 0, err
	}
	return b.session.Exec(ctx, s)
}

// Select implements ledger.Session.
func (b books) Select(ctx context.Context, s sqlgen.Statement) ([][]string, error) {
	s, err := b.escaped(ctx, s)
	if err != nil {
		return nil, err
	}
	rows, err := b.session.Select(ctx, s)
	if err != nil || b.session.encoding == fullEncoding {
		return rows, err
	}
	for _, row := range rows {
		for i, cell := range row {
			if row[i], err = b.unescaped(ctx, cell); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func (b books) escaped(ctx context.Context, s sqlgen.Statement) (sqlgen.Statement, error) {
	if b.session.encoding == fullEncoding {
		return s, nil
	}
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		lacking, err := b.session.lacking(ctx, arg)
		if err != nil {
			return s, err
		}
		args[i] = escape(arg, lacking)
	}
	return sqlgen.Statement{SQL: s.SQL, Args: args}, nil
}

func escape(text string, lacking map[rune]bool) string {
	var escaped strings.Builder
	for _, code := range text {
		if !lacking[code] {
			escaped.WriteRune(code)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, code) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// unescaped undoes only the escapes that escape would make again, so that a progress
// which is read and then compared is the stored one, byte for byte.
func (b books) unescaped(ctx context.Context, text string) (string, error) {
	var characters strings.Builder
	for _, found := range escapes.FindAllString(text, -1) {
		characters.WriteString(meaningOf(found))
	}
	lacking, err := b.session.lacking(ctx, characters.String())
	if err != nil {
		return "", err
	}
	return escapes.ReplaceAllStringFunc(text, func(found string) string {
		if meaning := meaningOf(found); escape(meaning, lacking) == found {
			return meaning
		}
		return found
	}), nil
}

func meaningOf(escape string) string {
	var meaning string
	_ = json.Unmarshal([]byte(`"`+escape+`"`), &meaning) // all that escapes matches is valid
	return meaning
}
