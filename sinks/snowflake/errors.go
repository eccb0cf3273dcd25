package snowflake

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	sf "github.com/snowflakedb/gosnowflake/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

// Snowflake's error numbers.
const (
	noWarehouse           = 606
	statementTimeout      = 630
	noSuchObject          = 2003 // or no privilege on it
	insufficientPrivilege = 3001
	creditsUsedUp         = 90073
	// Those from firstValueError to lastValueError arise from values, and quote them.
	firstValueError, lastValueError = 100_000, 100_999
	firstLoginError, lastLoginError = 390_100, 394_999
)

func hasNumber(err error, number int) bool {
	failure, ok := errors.AsType[*sf.SnowflakeError](err)
	return ok && failure.Number == number
}

// explain classifies a statement's error. After one whose cause is unknown, the session is not used again.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*sf.SnowflakeError](err)
	if !ok {
		s.spoiled = true
		return err
	}
	message, class := strings.Join(strings.Fields(failure.Error()), " "), (failure.SQLState + "  ")[:2]
	switch number := failure.Number; {
	case firstValueError <= number && number <= lastValueError && (class == "22" || class == "23" || class == "54"):
		return &sinks.DataError{Reason: fmt.Sprintf("Snowflake error %d (SQLSTATE %s); query %s in its history has the value", number, failure.SQLState, failure.QueryID)}
	case firstValueError <= number && number <= lastValueError:
		return fmt.Errorf("a statement failed with Snowflake error %d (SQLSTATE %s); see query %s in its history", number, failure.SQLState, failure.QueryID)
	case number == statementTimeout:
		return &staged.Overtime{Reason: message}
	case number == noWarehouse:
		return fmt.Errorf("set the sink's warehouse, and grant its role USAGE on it: %s", message)
	case number == creditsUsedUp:
		return fmt.Errorf("raise the resource monitor's quota, or flush_interval: %s", message)
	case number == insufficientPrivilege || number == noSuchObject:
		return &staged.Refusal{Reason: message + " (docs/warehouses.md lists the grants that the role needs)", Denied: true}
	case slices.Contains([]string{"42", "22", "0A", "02"}, class):
		return &staged.Refusal{Reason: message}
	}
	s.spoiled = true
	return err
}

func loginError(err error) error {
	if failure, ok := errors.AsType[*sf.SnowflakeError](err); ok && firstLoginError <= failure.Number && failure.Number <= lastLoginError {
		return fmt.Errorf("log in to Snowflake: check the user and its key, token or password (a token lasts 15 days by default, and no service user may have a password), "+
			"and that its role may use the database and the warehouse: %w", err)
	}
	return fmt.Errorf("connect to Snowflake: %w", err)
}
