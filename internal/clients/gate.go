package clients

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/sources"
)

// GateConfig holds what a pipeline's configuration says about its gate, so that
// run, check and load judge alike. The caller adds the services.
func GateConfig(p *config.Pipeline) processor.Config {
	return processor.Config{
		Pipeline: p.Name, Group: p.Group, Policy: p.Policy, PauseGroups: p.PauseGroups, NamedTopics: p.Topics,
		Placeholder: p.Debezium.UnavailableValuePlaceholder, Binary: p.Debezium.BinaryHandlingMode, NotificationTopic: p.Debezium.NotificationTopic,
		DeletedField: p.Debezium.DeletedField, MaskKey: []byte(p.MaskKey), DeadLetters: unusedDeadLetters{},
	}
}

// unusedDeadLetters stand in where no record is read. With none, the gate would turn a verdict of reject into pause.
type unusedDeadLetters struct{}

var errNoDeadLetters = errors.New("only `driftgate run` uses the dead-letter topic")

func (unusedDeadLetters) Publish(context.Context, []sources.DeadLetter) error {
	return errNoDeadLetters
}

func (unusedDeadLetters) Read(context.Context, func(sources.DeadLetter) error) error {
	return errNoDeadLetters
}
