package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/schemas"
)

// Reader resolves records for one goroutine. While they keep their schemas it
// takes no lock and allocates nothing.
type Reader struct {
	client     *Client
	key, value recent
	topic      string
	known      map[schemaID]*schemas.Schema
	// wary is set once the client's cache is no longer trusted.
	wary bool
}

// recent is the last schema of keys or of values, and what announced it.
type recent struct {
	side    *side
	subject string
	id      schemaID
	// opening is a Connect JSON record up to its payload.
	opening []byte
	schema  *schemas.Schema
}

// Reader returns a new Reader that shares the client's cache.
func (c *Client) Reader() *Reader {
	return &Reader{client: c, key: recent{side: &keySide}, value: recent{side: &valueSide}, known: map[schemaID]*schemas.Schema{}}
}

// Refresh makes the reader ask the registry again for each id, in case that was wiped and has given the id away.
func (r *Reader) Refresh() {
	clear(r.known)
	r.key, r.value, r.wary = recent{side: &keySide, subject: r.key.subject}, recent{side: &valueSide, subject: r.value.subject}, true
}

// SetTopic says where the next records are from. A registry with contexts needs that to tell which schema an id means.
func (r *Reader) SetTopic(topic string) {
	if topic != r.topic {
		r.topic, r.key, r.value = topic, recent{side: &keySide, subject: topic + "-key"}, recent{side: &valueSide, subject: topic + "-value"}
	}
}

// Last names the id of the key or value that was last resolved, with a digest
// of its schema's text. Both are empty if that had no id.
func (r *Reader) Last(isKey bool) (id, digest string) {
	last := &r.value
	if isKey {
		last = &r.key
	}
	if sum, ok := r.client.fetched.digests.Load(last.schema); ok && last.id.kind != noID {
		return last.id.String(), sum.(string)
	}
	return "", ""
}

// Resolve finds the schema of a record's key or value, and the part of data
// that Plan.Decode takes. One schema always has the same pointer, unless
// thousands of other Connect JSON schemas have come in between.
//
// header gives the value of the record's last header of that name, or nil. It
// may itself be nil; see HasIDHeader. The schema is nil for a null key or value:
// nil data, or Connect JSON whose schema and payload are both null.
//
// An *OutageError is worth another try. Any other error is the record's, and is
// ErrUnframed if data has no framing, or is a key in JSON with no schema.
func (r *Reader) Resolve(ctx context.Context, data []byte, isKey bool, header func(name string) []byte) (schema *schemas.Schema, body []byte, err error) {
	if data == nil {
		return nil, nil, nil
	}
	last := &r.value
	if isKey {
		last = &r.key
	}
	var id schemaID
	if header != nil {
		if id, err = last.side.idFromHeaders(header); err != nil {
			return nil, nil, err
		}
	}
	if body = data; id.kind == noID {
		id, body = idFromPrefix(data, r.client.config.IDBytes)
	}
	switch {
	case id.kind != noID:
	case !isGlue(data):
		return r.resolveJSON(data, last)
	case !r.client.config.Glue:
		return nil, nil, errGlueUnset
	default:
		if id, body, err = splitGlue(data); err != nil {
			return nil, nil, err
		}
	}
	if id != last.id {
		if schema, err = r.lookUp(ctx, id, last.subject); err != nil {
			return nil, nil, err
		}
		last.id, last.opening, last.schema = id, last.opening[:0], schema
	}
	return last.schema, body, nil
}

func (r *Reader) lookUp(ctx context.Context, id schemaID, subject string) (*schemas.Schema, error) {
	if id.kind == contentID {
		id.subject = subject
	}
	if schema := r.known[id]; schema != nil {
		return schema, nil
	}
	if r.wary {
		r.client.fetched.forget(id)
	}
	schema, err := r.client.schema(ctx, id)
	if errors.Is(err, ErrNotFound) && id.subject != "" && r.client.config.logsIn() {
		err = cmp.Or(r.checkRights(ctx, id), err)
	}
	if err == nil {
		r.known[id] = schema
	}
	return schema, err
}

// checkRights fails unless the registry shows some schema of the topic's. Karapace says of one that a user may not read that it does not exist.
func (r *Reader) checkRights(ctx context.Context, missing schemaID) error {
	s, err := r.client.session(ctx)
	if err != nil {
		return err
	}
	_, err = s.latest(missing.subject)
	for id := range r.known {
		if err != nil && id.subject == missing.subject {
			_, err = s.fetch(id)
		}
	}
	if err != nil {
		return &OutageError{Err: fmt.Errorf("it shows neither %s nor the subject %q; let this user read that subject or, if there is none and the record is to count as bad, register any schema under that name", missing, missing.subject)}
	}
	return nil
}

func (r *Reader) resolveJSON(data []byte, last *recent) (*schemas.Schema, []byte, error) {
	if n := len(last.opening); n > 0 && bytes.HasPrefix(data, last.opening) && data[len(data)-1] == '}' {
		return last.schema, data[n : len(data)-1], nil // Decoding checks that this is one JSON value.
	}
	if !json.Valid(data) {
		return nil, nil, last.side.unframed
	}
	text, payload, members := splitEnvelope(data)
	switch {
	case members == 2 && text.Raw == "null" && payload.Raw == "null":
		return nil, nil, nil
	case members != 2 || !text.IsObject() || !payload.Exists():
		return nil, nil, last.side.whyNoSchema(data)
	}
	schema, err := r.client.embedded.parse(text.Raw)
	if err != nil {
		return nil, nil, err
	}
	end := payload.Index + len(payload.Raw)
	if text.Index < payload.Index {
		last.id, last.opening, last.schema = schemaID{}, append(last.opening[:0], data[:payload.Index]...), schema
	}
	return schema, data[payload.Index:end], nil
}

// splitEnvelope finds the two members of a Connect record, which must be valid
// JSON. It counts the members up to three.
//
// It uses gjson, which says where each member lies, so that later records can be
// matched by their opening. That is also cheaper: in BenchmarkSplitEnvelope, on a
// 2 GHz Xeon, a record takes 33 µs of CPU and 1 allocation, against 57 µs and 15
// with encoding/json.
func splitEnvelope(data []byte) (schema, payload gjson.Result, members int) {
	gjson.ParseBytes(data).ForEach(func(name, member gjson.Result) bool {
		members++
		switch name.Str {
		case "schema":
			schema = member
		case "payload":
			payload = member
		}
		return members <= 2
	})
	return schema, payload, members
}
