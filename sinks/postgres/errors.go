package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// SQLSTATE codes, and classes of them.
const (
	unsupportedClass    = "0A"
	matchedTwice        = "21000"
	dataClass           = "22"
	untranslatable      = "22P05"
	constraintClass     = "23"
	notNullViolation    = "23502"
	uniqueViolation     = "23505"
	readOnlyTransaction = "25006"
	transactionTimeout  = "25P04"
	dependencyClass     = "2B"
	undefinedSchema     = "3F000"
	accessClass         = "42"
	noPrivilege         = "42501"
	undefinedColumn     = "42703"
	duplicateObject     = "42710"
	undefinedTable      = "42P01"
	duplicateSchema     = "42P06"
	duplicateTable      = "42P07"
	limitClass          = "54"
	tooLarge            = "54000"
	tooDeep             = "54001"
	lockTimeout         = "55P03"
	cancelled           = "57014"
	raisedByTrigger     = "P0001"
	internalError       = "XX000"
)

// serverError returns the server's part of err, which is empty if it has none.
func serverError(err error) *pgconn.PgError {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e
	}
	return &pgconn.PgError{}
}

// hasCode reports whether the server refused a statement with one of these codes or classes.
func hasCode(err error, codes ...string) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return false
	}
	code := serverError(err).Code
	return slices.ContainsFunc(codes, func(c string) bool { return strings.HasPrefix(code, c) })
}

// writeError puts an error of a write into the contract's terms.
func writeError(err error, table sinks.Name) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*sinks.DataError)):
		return err
	case hasCode(err, lockTimeout):
		return lockedError(err, table)
	case refusedValue(err):
		return dataError(serverError(err))
	}
	return fmt.Errorf("write to %s: %w", table, failure(err))
}

var (
	// functionFrame matches the line of an error's context that names a function. The others can quote a row.
	functionFrame = regexp.MustCompile(`(?m)^PL/pgSQL function [^\n(]+\([^\n)]*\) line \d+`)
	quotedPart    = regexp.MustCompile(`(?s)".*"`)
)

// failure words an error that no row is to blame for. Within a trigger it names the
// function, and leaves out what that may have put together from a row.
func failure(err error) error {
	e := serverError(err)
	function := functionFrame.FindString(e.Where)
	switch {
	case timedOut(err):
		return fmt.Errorf("%w: %w", sinks.ErrTooSlow, err)
	case raised(e):
		return fmt.Errorf("%s raised an error, whose text is in the server's log (SQLSTATE %s)", cmp.Or(function, "a trigger"), e.Code)
	case function == "" && hasCode(err, unsupportedClass) && strings.Contains(e.Detail, "with rules"):
		return fmt.Errorf("%w; drop the table's rules, or make triggers of them", err)
	case function == "":
		return err
	case mayQuoteRow(e):
		return fmt.Errorf("%s: %s (SQLSTATE %s)", function, quotedPart.ReplaceAllString(e.Message, `"..."`), e.Code)
	}
	return fmt.Errorf("%s: %w", function, err)
}

// mayQuoteRow reports whether a function's error may have a value between its quotes, as when it makes a
// name or a search of one. An error with a place in a fixed statement quotes that, and some codes name only the schema.
func mayQuoteRow(e *pgconn.PgError) bool {
	if strings.Contains(e.Where, " at EXECUTE") {
		return true
	}
	return e.InternalPosition == 0 && e.Code != undefinedColumn && e.Code != noPrivilege
}

// raised reports whether a function wrote the error's text, which may then quote a row.
func raised(e *pgconn.PgError) bool {
	return e.Routine == "exec_stmt_raise" || e.Routine == "exec_stmt_assert"
}

// timedOut tells a time limit from a request to cancel, which has the same code. A server that
// speaks another language has both taken for a time limit, which only makes a batch smaller.
func timedOut(err error) bool {
	e := serverError(err)
	return hasCode(err, cancelled, transactionTimeout) && e.Routine == "ProcessInterrupts" && !strings.Contains(e.Message, "user request")
}

func refusedValue(err error) bool {
	return hasCode(err, dataClass, constraintClass, matchedTwice, tooLarge, raisedByTrigger) && !nearWraparound(err) || unparsable(err)
}

// nearWraparound reports whether the server takes no write until it is vacuumed. It has the code of a value that is too large.
func nearWraparound(err error) bool {
	return hasCode(err, tooLarge) && slices.Contains([]string{"GetNewTransactionId", "GetNewMultiXactId"}, serverError(err).Routine)
}

// unparsable reports whether the server gave up on reading a value, for which it has no code of its own.
func unparsable(err error) bool {
	e := serverError(err)
	switch {
	case functionFrame.MatchString(e.Where):
		return false
	case hasCode(err, internalError):
		return strings.HasPrefix(e.Message, "invalid memory alloc request size")
	case hasCode(err, unsupportedClass): // an escape in JSON, under the encoding SQL_ASCII
		return e.Routine == "pg_unicode_to_server"
	}
	return hasCode(err, tooDeep)
}

func lockedError(err error, table sinks.Name) error {
	return fmt.Errorf("table %s is locked by another session (see pg_stat_activity): %w", table, err)
}

const outsideEncoding = "text holds a character that the database's encoding lacks"

var dataReasons = map[string]string{
	matchedTwice:    "two keys of the batch are one key to PostgreSQL",
	"22001":         "a value is too long for its column",
	"22003":         "a number is out of its column's range",
	"22008":         "a date or time is out of range",
	"22021":         "text holds a character that PostgreSQL cannot store",
	"22026":         "a bit string does not have its column's length",
	"22P02":         "a value is not valid for its column's type",
	untranslatable:  outsideEncoding,
	"0A000":         outsideEncoding,
	tooDeep:         "a value is nested too deeply for PostgreSQL to parse",
	internalError:   "a value is too large for PostgreSQL to parse",
	tooLarge:        "a row, or its entry in an index, is too large",
	raisedByTrigger: "a trigger refused a row",
}

// dataError keeps the server's message only for constraints, where it never holds the value.
func dataError(e *pgconn.PgError) error {
	reason, known := dataReasons[e.Code]
	switch {
	case strings.HasPrefix(e.Code, constraintClass) && !raised(e):
		reason = e.Message
	case !known:
		reason = "PostgreSQL refused a value"
	}
	column := e.ColumnName
	if _, after, ok := strings.Cut(e.Where, ", column "); ok && column == "" && strings.HasPrefix(e.Where, "COPY ") {
		column, _, _ = strings.Cut(after, ": ")
	}
	return &sinks.DataError{Column: column, Reason: fmt.Sprintf("%s (SQLSTATE %s)", reason, e.Code)}
}

// valueReaders are the server's files that parse a value as a search or a name, and quote it in their errors.
var valueReaders = regexp.MustCompile(`^(ts\w+|to_tsany|regproc|varlena|jsonpath\w*|ltree\w*|ltxt\w*|hstore\w*|acl)\.[cyl]$`)

// stepError tells DDL that a person must clear the way for from DDL that may pass later.
func stepError(err error, step sinks.Step) error {
	e := serverError(err)
	switch {
	case err == nil || lostSchemaRace(err):
		return err
	case errors.As(err, new(*sinks.BlockedError)):
		return err
	case hasCode(err, lockTimeout):
		return lockedError(err, step.Table)
	case step.Kind == sinks.SetKey && hasCode(err, uniqueViolation, notNullViolation):
		return sqlgen.KeyError(step)
	case hasCode(err, dataClass, constraintClass):
		return sqlgen.Refused(step, dataError(e).Error(), step.Kind == sinks.RetypeColumn)
	case raised(e) || functionFrame.MatchString(e.Where) && hasCode(err, accessClass):
		return sqlgen.Refused(step, failure(err).Error(), false)
	case hasCode(err, accessClass) && e.Position == 0 && valueReaders.MatchString(e.File):
		return sqlgen.Refused(step, "an expression refuses a stored value: "+quotedPart.ReplaceAllString(e.Message, `"..."`), false)
	case hasCode(err, noPrivilege):
		return sqlgen.Refused(step, e.Message+"; give driftgate's role the right, or run the DDL by hand", false)
	case hasCode(err, unsupportedClass, dependencyClass, accessClass, limitClass, undefinedSchema) && !nearWraparound(err):
		return sqlgen.Refused(step, strings.TrimSuffix(e.Message+": "+strings.ReplaceAll(e.Detail, "\n", "; "), ": "), false)
	}
	return fmt.Errorf("%s on %s: %w", step.Kind, step.Table, err)
}

// cannotFollow is stepError for something that was built on the step's table.
func cannotFollow(err error, step sinks.Step, object string) error {
	return sqlgen.CannotFollow(stepError(err, step), object)
}

// lostSchemaRace reports whether another session has just made the schema that was missing.
func lostSchemaRace(err error) bool {
	return hasCode(err, duplicateSchema) || hasCode(err, uniqueViolation) && serverError(err).TableName == "pg_namespace"
}
