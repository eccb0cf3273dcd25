package control

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

const (
	// snapshotVersion must rise when a release would fold the same messages into another state
	// than the last one did. A reader passes over the versions that it does not know, so a new release
	// must go on reading the old ones: the messages behind them may be gone.
	snapshotVersion = 1
	// partBytes makes a message of about a third of what a broker takes by default.
	partBytes = 256 << 10
	// maxStateBytes keeps a damaged snapshot from taking all the memory.
	maxStateBytes = 1 << 30
)

// partPrefix begins each message of a snapshot. To a release that knows no snapshots,
// that is the checkpoint of a pipeline which cannot exist, so it changes and shows nothing.
const partPrefix = `{"v":1,"type":"checkpoint","pipeline":"*","snapshot":`

// basis says which messages of which log a state is made of.
type basis struct {
	// Log is the log's ID. A copy in another topic has other offsets, and is no use there.
	Log string `json:"log"`
	// Origin is the offset of the first message, and Next that after the last.
	Origin int64 `json:"origin"`
	Next   int64 `json:"next"`
}

// part is one message of a snapshot. A snapshot's parts are logged in order, but other messages may come between them.
type part struct {
	V int `json:"v"`
	// ID tells apart the snapshots that are written at one time.
	ID string `json:"id"`
	basis
	// Number counts from 1 to Of.
	Number int `json:"part"`
	Of     int `json:"of"`
	// Data is a piece of the state's JSON, compressed with gzip.
	Data []byte `json:"data"`
}

func isPart(message []byte) bool { return bytes.HasPrefix(message, []byte(partPrefix)) }

// parsePart reports false for anything but a sound part of a known version.
func parsePart(offset int64, message []byte) (p part, ok bool) {
	if !isPart(message) {
		return p, false
	}
	var wrapper struct {
		Snapshot part `json:"snapshot"`
	}
	err := json.Unmarshal(message, &wrapper)
	p = wrapper.Snapshot
	return p, err == nil && p.V == snapshotVersion && p.Next <= offset && p.Number >= 1 && p.Number <= p.Of
}

// encode gives the JSON that a snapshot holds.
func (s *State) encode() ([]byte, error) { return json.Marshal(s.kept) }

// split makes the messages of a snapshot from an encoded state.
func split(of basis, state []byte) (messages [][]byte, err error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(state); err != nil {
		return nil, err
	}
	if err := packer.Close(); err != nil {
		return nil, err
	}
	pieces := slices.Collect(slices.Chunk(packed.Bytes(), partBytes))
	id := rand.Text()
	for i, piece := range pieces {
		encoded, err := json.Marshal(part{V: snapshotVersion, ID: id, basis: of, Number: i + 1, Of: len(pieces), Data: piece})
		if err != nil {
			return nil, err
		}
		messages = append(messages, fmt.Appendf(nil, "%s%s}", partPrefix, encoded))
	}
	return messages, nil
}

// join makes the state from all the pieces of a snapshot, in order.
func join(pieces [][]byte) (State, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(bytes.Join(pieces, nil)))
	if err != nil {
		return State{}, err
	}
	encoded, err := io.ReadAll(io.LimitReader(unpacker, maxStateBytes))
	if err != nil {
		return State{}, err
	}
	return decodeState(encoded)
}

func decodeState(encoded []byte) (State, error) {
	s := newState()
	// Each pipeline is decoded into a new one, which has the maps that an older snapshot lacks.
	outer := struct {
		*kept
		Pipelines map[string]json.RawMessage `json:"pipelines"`
	}{kept: &s.kept}
	if err := json.Unmarshal(encoded, &outer); err != nil {
		return State{}, err
	}
	for name, pipeline := range outer.Pipelines {
		if err := json.Unmarshal(pipeline, s.ensurePipeline(name)); err != nil {
			return State{}, err
		}
	}
	for _, m := range s.kept.Recent {
		s.ensurePipeline(m.Pipeline)
		s.index(m)
	}
	return s, nil
}
