package memsink

import (
	"context"

	"github.com/driftgate/driftgate/sinks"
)

// Call names a method of the sink or of its transactions.
type Call string

// The calls that can be intercepted. AlterFrom counts as Alter, and BeginFrom as Begin.
const (
	Claim       Call = "Claim"
	Checkpoints Call = "Checkpoints"
	Notes       Call = "Notes"
	Describe    Call = "Describe"
	CountRows   Call = "CountRows"
	HasRows     Call = "HasRows"
	ReadRow     Call = "ReadRow"
	ScanRows    Call = "ScanRows"
	Alter       Call = "Alter"
	Begin       Call = "Begin"
	Write       Call = "Write"
	Truncate    Call = "Truncate"
	Note        Call = "Note"
	Commit      Call = "Commit"
)

// Fault makes one call fail. The zero Fault is none. Like any other failure, a
// fault in a transaction's call ends that transaction.
type Fault struct {
	Err error
	// After lets the call run first, and then puts Err in place of its answer.
	After bool
}

// Intercept has decide consulted at each call; nil removes it. No lock is held
// meanwhile, so decide may block, or use the sink. A call that waits there is
// like a request on its way: it goes on even if its context ends in that time.
func (s *Sink) Intercept(decide func(Call) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = decide
}

// constraint judges a row as it would be stored.
type constraint func(row map[string]string) *sinks.DataError

// Refuse puts a constraint on the rows that Write adds or updates; nil removes it.
// It is given each row as Rows would show it after the write, and its error is
// Write's. It may be asked about one row more than once.
func (s *Sink) Refuse(judge func(row map[string]string) *sinks.DataError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.constraint = judge
}

func (s *Sink) currentConstraint() constraint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.constraint
}

func (s *Sink) fault(c Call) Fault {
	s.mu.Lock()
	decide := s.intercept
	s.mu.Unlock()
	if decide == nil {
		return Fault{}
	}
	return decide(c)
}

// call runs work as the context and the interceptor allow.
func (s *Sink) call(ctx context.Context, c Call, work func() error) error {
	ended := ctx.Err()
	fault := s.fault(c)
	if fault.Err != nil && !fault.After {
		return fault.Err
	}
	if ended != nil {
		return ended
	}
	err := work()
	if fault.Err != nil {
		return fault.Err
	}
	return err
}

// answer is call for work with a result, which a failure withholds.
func answer[T any](ctx context.Context, s *Sink, c Call, work func() (T, error)) (T, error) {
	var result T
	err := s.call(ctx, c, func() (err error) {
		result, err = work()
		return err
	})
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}
