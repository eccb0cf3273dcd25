package scratch

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// syntax is as much of a dialect as tells where its statements end. A server takes some statements only one at a time.
type syntax struct {
	// token matches, at the start of a text, a comment, something quoted, a word, or else one character.
	token *regexp.Regexp
	// client is the command that reads the dialect's files. nested is set where comments nest.
	client string
	nested bool
}

var (
	postgresSyntax = syntax{
		token:  regexp.MustCompile(`(?s)^(?:\s+|--[^\n]*|/\*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?:[\pL_][\pL\d_]*)?\$|[\pL\d_][\pL\d_$]*|.)`),
		client: "psql DSN -v ON_ERROR_STOP=1 -f FILE", nested: true,
	}
	mysqlSyntax = syntax{
		token:  regexp.MustCompile("(?s)^(?:\\s+|(?:--[ \\t]|#)[^\\n]*|--(?:\\n|$)|/\\*|'(?:[^'\\\\]|\\\\.)*'|\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`|[\\pL\\d_]+|.)"),
		client: `mysql DATABASE -e "source FILE"`,
	}
)

// statement is one of a file's, with its comments blanked, and the line that it begins on.
type statement struct {
	text string
	line int
}

var (
	newDelimiter = regexp.MustCompile(`(?i)^DELIMITER[ \t]+(\S+)[^\n]*`)
	routine      = regexp.MustCompile(`(?is)^CREATE\s+(OR\s+REPLACE\s+)?(DEFINER\s*=\s*\S+\s+)?(FUNCTION|PROCEDURE|TRIGGER|EVENT)\b`)
	// innerEnd follows the END of what has no BEGIN.
	innerEnd  = regexp.MustCompile(`(?i)^\s+(IF|LOOP|WHILE|REPEAT)\b`)
	fromStdin = regexp.MustCompile(`(?is)^COPY\b.*\bFROM\s+STDIN\b`)
	// ownCommand is one of psql's that changes no table.
	ownCommand = regexp.MustCompile(`^\\(echo|timing|restrict|unrestrict|set\s+ON_ERROR_STOP)\b[^\n]*`)
)

// splitter is the state of one file's split.
type splitter struct {
	statements []statement
	delimiter  string
	line       int

	// current is the statement so far. depth counts its open brackets and blocks, and previous is its last word.
	current  strings.Builder
	begins   int
	depth    int
	previous string
}

func (s syntax) split(text string) ([]statement, error) {
	p := &splitter{delimiter: ";", line: 1}
	for text != "" {
		token := s.next(text)
		switch atStart := p.current.Len() == 0; {
		case token == "":
			return nil, fmt.Errorf("line %d: a quote or a comment begins here, and never ends", p.line)
		case atStart && newDelimiter.MatchString(text):
			token, p.delimiter = newDelimiter.FindString(text), newDelimiter.FindStringSubmatch(text)[1]
		case atStart && ownCommand.MatchString(text):
			token = ownCommand.FindString(text)
		case token == `\` || token == ";" && fromStdin.MatchString(p.current.String()):
			return nil, fmt.Errorf("line %d: only the database's own client can run this; use: check --scratch DSN -- %s", p.line, s.client)
		case strings.HasPrefix(text, p.delimiter) && (p.depth <= 0 || p.delimiter != ";"):
			token = p.delimiter
			p.end()
		default:
			p.take(token, text[len(token):])
		}
		p.line += strings.Count(token, "\n")
		text = text[len(token):]
	}
	p.end()
	return p.statements, nil
}

// next returns the token that a text begins with, or is empty if that never ends.
func (s syntax) next(text string) string {
	switch token := s.token.FindString(text); {
	case token == "'" || token == `"` || token == "`" && !s.nested:
		return ""
	case len(token) > 1 && token[0] == '$':
		if length := strings.Index(text[len(token):], token); length >= 0 {
			return text[:length+2*len(token)]
		}
		return ""
	case token == "/*":
		for at, depth := 2, 1; at < len(text)-1; at++ {
			if pair := text[at : at+2]; pair == "/*" && s.nested {
				at, depth = at+1, depth+1
			} else if pair == "*/" {
				if at, depth = at+1, depth-1; depth == 0 {
					return text[:at+1]
				}
			}
		}
		return ""
	default:
		return token
	}
}

func (p *splitter) take(token, rest string) {
	// MySQL runs what a comment with a ! holds.
	comment := strings.HasPrefix(token, "--") || len(token) > 1 && token[0] == '#' || strings.HasPrefix(token, "/*") && token[2] != '!'
	if comment || strings.TrimSpace(token) == "" {
		if p.current.Len() > 0 {
			p.current.WriteString(cmp.Or(strings.Repeat("\n", strings.Count(token, "\n")), " "))
		}
		return
	}
	if p.current.Len() == 0 {
		p.begins = p.line
	}
	p.current.WriteString(token)
	word := strings.ToUpper(token[:min(len(token), len("BEGIN")+1)])
	switch block := (word == "BEGIN" || word == "CASE" || word == "END") && p.previous != "." && routine.MatchString(p.current.String()); {
	case word == "(", block && word != "END" && p.previous != "END":
		p.depth++
	case word == ")", block && word == "END" && !innerEnd.MatchString(rest):
		p.depth--
	}
	p.previous = word
}

func (p *splitter) end() {
	if text := strings.TrimSpace(p.current.String()); text != "" {
		p.statements = append(p.statements, statement{text, p.begins})
	}
	p.current.Reset()
	p.depth = 0
}
