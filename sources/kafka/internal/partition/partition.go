// Package partition holds what the parts of the Kafka source tell each other
// about one partition: who leads it, and what went wrong with it.
package partition

import (
	"errors"
	"fmt"

	"github.com/driftgate/driftgate/sources"
)

// Leader is the broker that serves a partition.
type Leader struct{ Node, Epoch int32 }

// Elected is false during an election, when no broker serves the partition.
func (l Leader) Elected() bool { return l.Node >= 0 }

// ErrNoAnswer means that a response did not mention a partition that the request named.
var ErrNoAnswer = errors.New("the broker's answer left it out")

// Error wraps err with the partition's name.
func Error(p sources.Partition, err error) error {
	return fmt.Errorf("topic %q partition %d: %w", p.Topic, p.Number, err)
}
