package alerts

import (
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor/control"
)

// SilenceNotice returns the notice that begins or ends a pipeline's silence, if one is due.
// Its ID follows from the last such notice, so two members that both publish it log it once.
func SilenceNotice(pipeline string, state *control.State, connectors []heartbeat.Connector) (notice control.Message, due bool) {
	last := state.Pipeline(pipeline).Silence
	open := last.Reason == control.ReasonSilent
	notice = control.Message{Type: control.Notice, Pipeline: pipeline}
	switch silences := heartbeat.Silences(connectors); {
	case len(silences) > 0 && !open:
		notice.ID = fmt.Sprintf("silent-%s-%d", pipeline, last.Offset)
		notice.Reason = control.ReasonSilent
		notice.Summary = strings.Join(append(silences, heartbeat.Advice), "; ")
	case len(silences) == 0 && open:
		notice.ID = "ended-" + last.ID
		notice.Reason = control.ReasonSilenceEnded
		notice.Summary = "no connector is silent any more"
	}
	return notice, notice.ID != ""
}
