package control

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	quickjson "github.com/segmentio/encoding/json"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// maxMessageBytes is above what a broker takes by default, and above the drift of the widest table.
const maxMessageBytes = 4 << 20

// IsCommand reports whether operators write messages of this type.
func (t Type) IsCommand() bool {
	return slices.Contains([]Type{Pause, Resume, Allow, Revoke, Replay, Rebuild, Accept, Verify, Discard, Prune, Remove}, t)
}

func (t Type) isReport() bool {
	return slices.Contains([]Type{SchemaDrift, Stop, Answer, Notice, TableStatus, Joined, Outage, Ack, Checkpoint, Alerted}, t)
}

// header is what every version of the format has.
type header struct {
	V        int      `json:"v"`
	Type     Type     `json:"type"`
	ID       string   `json:"id"`
	Pipeline string   `json:"pipeline"`
	Groups   []string `json:"groups"`
}

// parse never fails: what it cannot understand becomes a Malformed message, or
// a Stop if it is of a newer format.
func parse(offset int64, data []byte) Message {
	if len(data) > maxMessageBytes {
		return malformed(header{}, fmt.Errorf("it has %d bytes, and the limit is %d", len(data), maxMessageBytes))
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if m, ok := parseReport(data); ok {
		return m
	}
	var h header
	if err := json.Unmarshal(data, &h); err != nil {
		return malformed(h, err)
	}
	switch {
	case h.V > Version:
		return newerFormat(offset, h)
	case h.V != Version:
		return malformed(h, fmt.Errorf(`it needs "v":%d`, Version))
	case h.Pipeline == "":
		return malformed(h, errors.New(`it needs a "pipeline"`))
	case !h.Type.IsCommand() && !h.Type.isReport():
		return malformed(h, fmt.Errorf("%q is not a type of message", h.Type))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if h.Type.IsCommand() {
		// A misspelt choice must not turn into a different command.
		decoder.DisallowUnknownFields()
	}
	var m Message
	if err := decoder.Decode(&m); err != nil {
		return malformed(h, err)
	}
	if err := m.validate(); err != nil {
		return malformed(h, err)
	}
	return m
}

// parseReport is the quick way for a sound report. With no snapshot, a member reads
// the whole log before it starts, and that is nearly all of it.
//
// It uses segmentio's decoder for that reason. In BenchmarkUnmarshalReport, on a
// 2 GHz Xeon, a report takes 6.5 µs of CPU against 14.7 µs with encoding/json. That
// saves 0.8 s behind 100,000 messages, where the whole start should take under 2 s.
func parseReport(data []byte) (m Message, ok bool) {
	const most = 16 << 10 // This decoder has no limit on nesting.
	ok = len(data) <= most && quickjson.Unmarshal(data, &m) == nil
	return m, ok && m.V == Version && m.Pipeline != "" && m.Type.isReport() && m.validate() == nil
}

func (m Message) validate() error {
	_, zone := m.Until.Zone()
	switch {
	case max(zone, -zone) >= 24*60*60: // encoding/json reads such a time, but could not write it into a snapshot
		return errors.New(`"until" has a time zone that does not exist`)
	case m.Type == Stop && m.ID == "":
		return errors.New(`a stop needs an "id"`)
	case m.Type == Answer && m.Command == nil:
		return errors.New(`an answer needs a "command"`)
	case m.Type == TableStatus && m.Health == nil:
		return errors.New(`a table_status needs a "health"`)
	case m.Type == Rebuild && m.Table == "":
		return errors.New(`a rebuild needs a "table"`)
	case m.Type == Accept && m.Table == "":
		return errors.New(`an accept needs a "table"`)
	case m.Type == Remove && m.Table == "":
		return errors.New(`a remove needs a "table"`)
	case m.Type == Prune && (m.Table == "" || len(m.Leftovers) == 0):
		return errors.New(`a prune needs a "table" and its "leftovers"`)
	case m.Type == Verify && m.Verification != nil && m.Table == "":
		return errors.New(`a verify with a "verification" needs a "table"`)
	case m.Type == Revoke && m.Decision == "":
		return errors.New(`a revoke needs a "decision"`)
	case m.Type == Allow && (len(m.Rules)+len(m.Approved) == 0 || m.Until.IsZero()):
		return errors.New(`an allow needs "rules" and "until"`)
	case m.Type == Allow && slices.ContainsFunc(m.Approved, Approved.isUnsound):
		return errors.New(`each of "approved" needs a "table", a "kind", and an "action" that lets that kind through`)
	case m.Type == Allow:
		return policy.Policy{Settings: policy.Settings{Rules: m.Rules}}.Validate()
	}
	return nil
}

func (a Approved) isUnsound() bool {
	rekeys := a.Kind == schemas.KeyChanged && a.Action == policy.Apply // No rule may.
	return a.Table == "" || a.Action.Blocks() || !rekeys && !slices.Contains(policy.Actions(a.Kind), a.Action)
}

// jsonForms names what a field must hold, in JSON's words.
var jsonForms = map[reflect.Kind]string{
	reflect.Slice: `a list, such as ["a"]`, reflect.Map: `an object, such as {"a":"b"}`, reflect.Struct: "an object",
	reflect.Bool: "true or false", reflect.String: "a string",
}

func malformed(h header, cause error) Message {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		field := cmp.Or(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], "message")
		cause = fmt.Errorf("%q must be %s", field, cmp.Or(jsonForms[wrong.Type.Kind()], "a whole number"))
	}
	return Message{
		V: Version, Type: Malformed, ID: h.ID, Pipeline: h.Pipeline,
		Summary: "the message was not carried out: " + cause.Error(),
	}
}

func newerFormat(offset int64, h header) Message {
	return Message{
		V: Version, Type: Stop, ID: fmt.Sprintf("version-%d", offset), Pipeline: h.Pipeline, Groups: h.Groups,
		Reason: ReasonVersion, Action: policy.Pause, Scope: policy.ScopePipeline,
		Summary: fmt.Sprintf("control message %d has version %d, and this release knows only %d; upgrade driftgate", offset, h.V, Version),
		Choices: []Choice{{
			Command: Resolution{Force: true}.CommandLine(h.Pipeline, ""),
			Effect:  "go on as if the message had not been written",
		}},
	}
}
