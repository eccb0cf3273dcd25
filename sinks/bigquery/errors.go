package bigquery

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	bq "cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// jobError is how a job ended.
type jobError struct {
	id    string
	cause *bq.Error
}

func (e *jobError) Error() string { return e.cause.Message }

// BigQuery gives one reason, invalidQuery, to most failures, so only their text tells them apart.
var (
	conflict = regexp.MustCompile(`(?i)due to concurrent update|could not serialize access`)
	tooFast  = regexp.MustCompile(`(?i)exceeded rate limits|too many DML statements outstanding`)
	timedOut = regexp.MustCompile(`(?i)^(job execution was cancelled: )?(job|operation|query|request) timed out`)
	badValue = regexp.MustCompile(`(?i)\bbad \w+ value|invalid (input|\w+ value|date|time|timestamp|datetime)\b|could not (cast|convert|parse)|` +
		`failed to (decode|parse)|out of range|\boverflow(s|ed)?\b|cannot be null|has (a )?maximum (length|precision)|rows larger than|row size is larger`)
)

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*googleapi.Error](err)
	return ok && failure.Code == status
}

// causeOf returns BigQuery's reason and message, if it gave any.
func causeOf(err error) (reason, message string) {
	if failure, ok := errors.AsType[*jobError](err); ok {
		return failure.cause.Reason, failure.cause.Message
	}
	if failure, ok := errors.AsType[*googleapi.Error](err); ok && len(failure.Errors) > 0 {
		return failure.Errors[0].Reason, failure.Message
	}
	return "", ""
}

func isPassing(err error) bool {
	reason, message := causeOf(err)
	return reason == "rateLimitExceeded" || reason == "jobRateLimitExceeded" || conflict.MatchString(message) || tooFast.MatchString(message)
}

// explain classifies an error, and drops a message that may quote a value.
func explain(err error) error {
	reason, message := causeOf(err)
	job, ended := errors.AsType[*jobError](err)
	switch invalid := reason == "invalidQuery" || reason == "invalid"; {
	case hasStatus(err, http.StatusUnauthorized):
		return fmt.Errorf("BigQuery does not accept the credentials; check credentials_file or the default credentials: %w", err)
	case conflict.MatchString(message):
		return fmt.Errorf("other transactions keep BigQuery's tables busy; raise flush_interval or run fewer members: %s", message)
	case reason == "bytesBilledLimitExceeded" || strings.Contains(message, "exceeded limit for bytes billed"):
		return fmt.Errorf("a job would be billed for more than the sink's max_bytes_billed; raise that, or cluster the table by its key: %s", message)
	case isPassing(err) || reason == "quotaExceeded":
		return fmt.Errorf("a BigQuery quota is used up; if this lasts, raise flush_interval: %s", message)
	case ended && (reason == "timeout" || timedOut.MatchString(message)):
		return &staged.Overtime{Reason: message}
	case reason == "accessDenied":
		return &staged.Refusal{Reason: message + " (docs/warehouses.md lists the roles that driftgate needs)", Denied: true}
	case ended && invalid && strings.Contains(message, fenceMessage):
		return sinks.ErrFenced
	case ended && invalid && badValue.MatchString(message):
		return &sinks.DataError{Reason: "BigQuery refused a value; its job " + job.id + " has the details"}
	case invalid || reason == "notFound" || reason == "duplicate":
		return &staged.Refusal{Reason: message}
	}
	return err
}
