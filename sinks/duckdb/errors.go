//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

func hasType(err error, types ...driver.ErrorType) bool {
	e, ok := errors.AsType[*driver.Error](err)
	return ok && slices.Contains(types, e.Type)
}

func badValue(err error) bool {
	return hasType(err, driver.ErrorTypeConversion, driver.ErrorTypeOutOfRange, driver.ErrorTypeInvalidInput, driver.ErrorTypeDecimal)
}

// firstLine leaves out the SQL that DuckDB quotes below its messages.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// writeError puts an error of a write into the contract's terms. DuckDB's own
// messages quote the values, so they are left out.
func writeError(err error, table sinks.Name) error {
	switch {
	case err == nil:
		return nil
	case hasType(err, driver.ErrorTypeCatalog):
		return fmt.Errorf("%s: %w", table, sinks.ErrStale)
	case badValue(err):
		return &sinks.DataError{Reason: "a value is not valid for its column's type in " + table.String()}
	case !hasType(err, driver.ErrorTypeConstraint):
		return fmt.Errorf("write to %s: %w", table, err)
	}
	if _, column, ok := strings.Cut(firstLine(err), "Constraint Error: NOT NULL constraint failed: "); ok {
		column = column[min(len(table.Table)+1, len(column)):]
		return &sinks.DataError{Column: column, Reason: fmt.Sprintf("column %q of %s is NOT NULL", column, table)}
	}
	return &sinks.DataError{Reason: "a row breaks a check, a key or a foreign key of " + table.String()}
}

var (
	// troubles are the causes of a failed commit that are not a row's.
	troubles   = regexp.MustCompile(`(?i)conflict|could not (write|fsync|open|allocate|truncate)|no space|memory|checkpoint|another transaction`)
	quotedPart = regexp.MustCompile(`(?s)["'].*["']`)
)

// commitError is writeError for a commit, at which DuckDB fills the indexes. Their expressions may refuse a value, and quote it.
func commitError(err error) error {
	if !hasType(err, driver.ErrorTypeTransaction) || troubles.MatchString(quotedPart.ReplaceAllString(err.Error(), "")) {
		return err
	}
	return &sinks.DataError{Reason: "an index refuses a row"}
}

// stepError tells DDL that a person must clear the way for from DDL that may pass later.
// Like writeError, it leaves out the messages that quote values.
func stepError(err error, step sinks.Step) error {
	switch {
	case badValue(err):
		return sqlgen.Refused(step, "a stored value does not convert", step.Kind == sinks.RetypeColumn)
	case hasType(err, driver.ErrorTypeConstraint):
		return sqlgen.Refused(step, "stored rows would break a check, a key or a unique index", false)
	case hasType(err, driver.ErrorTypeCatalog, driver.ErrorTypeBinder, driver.ErrorTypeDependency,
		driver.ErrorTypeNotImplemented, driver.ErrorTypeParser):
		return sqlgen.Refused(step, firstLine(err), false)
	}
	if _, blocked := errors.AsType[*sinks.BlockedError](err); blocked {
		return err
	}
	return fmt.Errorf("%s on %s: %w", step.Kind, step.Table, err)
}
