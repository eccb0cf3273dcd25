// Package framing splits a record into its schemas and its bodies, in the one
// way that the gate and doctor share.
package framing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// Part is a record's key or value. Its Schema is nil where it is null.
type Part struct {
	Schema *schemas.Schema
	// Body is the part without its framing.
	Body []byte
}

// HasIDs reports whether one of the headers names a schema.
func HasIDs(headers []sources.Header) bool {
	return slices.ContainsFunc(headers, func(h sources.Header) bool { return registry.HasIDHeader(h.Key) })
}

// Split finds the schemas of a record. A key with no framing is taken as it is.
// idsInHeaders is HasIDs of the record's headers, which a caller with many
// records can remember. Where only the value fails, the key is still returned.
func Split(ctx context.Context, reader *registry.Reader, r *sources.Record, idsInHeaders bool) (key, value Part, err error) {
	var header func(string) []byte
	if idsInHeaders {
		header = lastHeader(r.Headers)
	}
	key.Schema, key.Body, err = reader.Resolve(ctx, r.Key, true, header)
	if err != nil {
		if !errors.Is(err, registry.ErrUnframed) {
			return Part{}, Part{}, fmt.Errorf("the key: %w", err)
		}
		key = Part{schemas.RawKey, r.Key}
	}
	value.Schema, value.Body, err = reader.Resolve(ctx, r.Value, false, header)
	if err != nil {
		return key, Part{}, fmt.Errorf("the value: %w", err)
	}
	return key, value, nil
}

// lastHeader looks headers up by name. Of several with one name, the last counts.
func lastHeader(headers []sources.Header) func(string) []byte {
	return func(name string) []byte {
		for _, h := range slices.Backward(headers) {
			if h.Key == name {
				return h.Value
			}
		}
		return nil
	}
}
