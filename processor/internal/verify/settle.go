package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const (
	// suspectBytes bounds the suspects that wait for the table together, and chunkBytes and chunkKeys those that are read at once.
	suspectBytes = 24 << 20
	chunkBytes   = 8 << 20
	chunkKeys    = 10_000
	// flowingStrikes is how many looks a first difference must outlast while the stream is writing the table.
	flowingStrikes = 5
	mostLooks      = 20
	mostMends      = 2
	mostColumns    = 20
)

// settling is the second look at one segment's suspects.
type settling struct {
	*run
	scanned    mirror.Scanned
	wholeTable bool
	// latest is the table's latest record from before the source was last read.
	latest order.Mark

	suspects []*suspect
	bytes    int
	unmended counts
}

func (s *settling) add(ctx context.Context, key string, sum uint64) error {
	const ownBytes = 160
	s.suspects = append(s.suspects, &suspect{key: mirror.Key(strings.Clone(key)), sum: sum})
	if s.bytes += ownBytes + len(key) + 8*len(s.plan.Cells); s.bytes < suspectBytes {
		return nil
	}
	return s.flush(ctx)
}

// flush looks at the suspects until each is settled.
func (s *settling) flush(ctx context.Context) error {
	open, scannedAt := s.suspects, s.latest
	s.suspects, s.bytes = nil, 0
	defer func() { s.latest = scannedAt }()
	slices.SortFunc(open, func(a, b *suspect) int { return cmp.Compare(a.key, b.key) })
	size := min(max(chunkBytes/(int(s.scanned.Bytes/max(s.scanned.Rows, 1))+1), 1), chunkKeys)
	for len(open) > 0 {
		moment, err := s.Catalog.Source.Server(ctx)
		if err == nil {
			err = s.trust(ctx)
		}
		if err == nil {
			err = s.Waiter.Pass(ctx, s.Table, moment)
		}
		if err != nil {
			return err
		}
		before, err := s.Table(ctx)
		if err != nil {
			return err
		}
		var left []*suspect
		for chunk := range slices.Chunk(open, size) {
			again, err := s.look(ctx, chunk)
			if err != nil {
				return err
			}
			left = append(left, again...)
		}
		open, s.latest = left, before.Progress.Latest()
	}
	return nil
}

func keysOf(suspects []*suspect) []mirror.Key {
	keys := make([]mirror.Key, len(suspects))
	for i, s := range suspects {
		keys[i] = s.key
	}
	return keys
}

// read gives what each side has, in the order that judge needs, and how many looks a charge must outlast.
func (s *settling) read(ctx context.Context, keys []mirror.Key) (source, stored map[mirror.Key]*mirror.Row, strikes int, err error) {
	detail := mirror.DigestsOnly
	if s.Mender != nil {
		texts := make([][]string, len(keys))
		for i, key := range keys {
			texts[i] = key.Texts()
		}
		if err := s.Mender.OpenWindow(ctx, s.plan, texts); err != nil {
			return nil, nil, 0, err
		}
		detail = mirror.ForMending
	}
	if stored, err = s.plan.LookUpWarehouse(ctx, keys, mirror.DigestsOnly); err != nil {
		return nil, nil, 0, err
	}
	f, err := s.Table(ctx)
	if err == nil && !s.plan.Holds(f) {
		err = sinks.ErrStale
	}
	if err == nil {
		err = s.Waiter.Reach(ctx, f)
	}
	if err != nil {
		return nil, nil, 0, err
	}
	// Once the table is known to differ, a rare miscount is no false alarm.
	if strikes = 1; f.Progress.Latest() != s.latest && !s.differs() {
		strikes = flowingStrikes
	}
	source, err = s.plan.LookUpSource(ctx, keys, s.Pace, detail)
	return source, stored, strikes, err
}

func (s *settling) differs() bool {
	return len(s.unmended) > 0 || s.outcome.Missing+s.outcome.Extra+s.outcome.Different > 0
}

// look judges some suspects, mends the guilty if it may, and returns those that need another look.
func (s *settling) look(ctx context.Context, suspects []*suspect) (again []*suspect, err error) {
	source, stored, strikes, err := s.read(ctx, keysOf(suspects))
	if err != nil {
		return nil, err
	}
	var convicted []*suspect
	for _, one := range suspects {
		from, in := source[one.key], stored[one.key]
		switch verdict := one.judge(from, in, strikes); {
		case verdict == innocent && one.key.Texts() != nil:
			s.acquit(one)
		case !from.Exists() && in.Exists() && in.Kept:
			s.outcome.Kept++
		case verdict == moving && one.looks < mostLooks:
			again = append(again, one)
		case verdict == moving && one.found == "":
			s.incomplete = true
			s.note("some rows changed at every look, and never stood still")
		default:
			if err := s.convict(ctx, one, from, in); err != nil {
				return nil, err
			}
			convicted = append(convicted, one)
		}
	}
	if s.Mender != nil {
		unsettled, err := s.mend(ctx, convicted, source, stored)
		return append(again, unsettled...), err
	}
	for _, one := range convicted {
		s.leave(one, nil)
	}
	if s.Enough && len(s.outcome.Examples) >= s.Examples {
		return nil, errEnough
	}
	return again, nil
}

// acquit is for a row that is equal, which it may be only now.
func (s *settling) acquit(one *suspect) {
	if one.found != "" {
		counts{one.found: 1}.addTo(&s.outcome)
		s.outcome.Mended++
	}
}

// leave is for a row that stays different.
func (s *settling) leave(one *suspect, why error) {
	if s.unmended == nil {
		s.unmended = counts{}
	}
	if s.unmended[one.found]++; why != nil {
		s.note("a row cannot be mended: " + why.Error())
	}
}

func (s *settling) convict(ctx context.Context, one *suspect, source, stored *mirror.Row) error {
	if one.found != "" {
		return nil
	}
	one.found = kindOf(source, stored)
	var cells []int
	for _, c := range one.charges {
		if c.cell < 0 {
			continue
		}
		cells = append(cells, c.cell)
		if columns := &s.outcome.Columns; !slices.Contains(*columns, s.plan.Cells[c.cell]) && len(*columns) < mostColumns {
			*columns = append(*columns, s.plan.Cells[c.cell])
		}
	}
	return s.name(ctx, one, cells)
}

// mend writes the source's rows, and returns the suspects that are not yet seen to be equal.
func (s *settling) mend(ctx context.Context, convicted []*suspect, source, stored map[mirror.Key]*mirror.Row) (again []*suspect, err error) {
	var mends []assemble.Mend
	last := map[*suspect]int{}
	for _, one := range convicted {
		own, err := s.plan.Mends(one.key, source[one.key], stored[one.key])
		switch err = cmp.Or(s.objection(ctx, one, source[one.key], stored[one.key]), err); {
		case errors.Is(err, mirror.ErrNotKept):
			one.looks--
			again = append(again, one)
		case err != nil:
			s.leave(one, err)
		default:
			mends = append(mends, own...)
			last[one] = len(mends) - 1
		}
	}
	if len(mends) == 0 {
		return again, nil
	}
	outcomes, err := s.Mender.Mend(ctx, mends)
	if err != nil {
		return nil, err
	}
	var written []*suspect
	for _, one := range convicted {
		switch at, tried := last[one]; {
		case !tried:
		case outcomes[at] == nil:
			one.mends++
			written = append(written, one)
		case errors.Is(outcomes[at], executor.ErrOvertaken):
			again = append(again, one)
		default:
			s.leave(one, outcomes[at])
		}
	}
	// A trigger may have changed what was written.
	now, err := s.plan.LookUpWarehouse(ctx, keysOf(written), mirror.DigestsOnly)
	for _, one := range written {
		if err != nil || now[one.key].Total() == one.sum {
			s.acquit(one)
		} else {
			again = append(again, one)
		}
	}
	return again, err
}

// objection says why a row is not to be mended, or is nil.
func (s *settling) objection(ctx context.Context, one *suspect, source, stored *mirror.Row) error {
	switch {
	case one.mends >= mostMends:
		return errors.New("it does not keep what is written; look for a trigger on the destination")
	case one.looks >= mostLooks:
		return errors.New("the stream writes it too often")
	case source.Exists() || s.Force:
		return nil
	case stored != nil && stored.Foreign:
		return errors.New("the source lacks it, and it may be from elsewhere; --force removes it")
	case !s.wholeTable || s.scanned.Rows > 0:
		return nil
	}
	f, err := s.Table(ctx)
	if rule := f.Policy.Rules[schemas.TableTruncated]; err == nil && rule.Action != policy.Apply {
		return fmt.Errorf("the source's table is empty, and %s lets no truncate through; --force removes the rows", rule.Source)
	}
	return err
}
