package clients

import (
	"bufio"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A scan of a file that a daemon holds goes through its socket, with each value as schemas.Format writes it.

// scanRequest is a sinks.Scan that JSON can hold.
type scanRequest struct {
	Table        sinks.Name
	Columns      []sinks.Column
	Keys, Newest int
	From, To     cells
	Among        cells
	AmongWidth   int
}

// cells is values in turn. Each has the length of its text, or -1 for NULL.
type cells struct {
	Lengths []int
	Texts   []byte
}

// scanPart is a piece of the answer. The last is Done.
type scanPart struct {
	Cells cells
	Done  bool
	Stale bool
	Error string
}

const scanPartBytes = 256 << 10

func (c *cells) add(columns []sinks.Column, row ...schemas.Value) {
	for i, v := range row {
		length, before := -1, len(c.Texts)
		if v.State() == schemas.Present {
			c.Texts = schemas.AppendFormat(c.Texts, columns[i].Type, v)
			length = len(c.Texts) - before
		}
		c.Lengths = append(c.Lengths, length)
	}
}

// values reads them back, as rows of these columns.
func (c cells) values(columns []sinks.Column) (values []schemas.Value, err error) {
	var arena schemas.Arena
	values = make([]schemas.Value, len(c.Lengths))
	for i, length := range c.Lengths {
		if length > len(c.Texts) || len(columns) == 0 {
			return nil, errors.New("a scan's values are cut short")
		} else if length < 0 {
			continue
		}
		if values[i], err = schemas.ParseInto(columns[i%len(columns)].Type, c.Texts[:length], &arena); err != nil {
			return nil, err
		}
		c.Texts = c.Texts[length:]
	}
	return values, nil
}

// ScanRows implements sinks.RowScanner.
func (s *remoteSink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	request := scanRequest{Table: scan.Table, Columns: scan.Columns, Keys: scan.Keys, Newest: scan.Newest}
	request.From.add(scan.Columns, scan.From)
	request.To.add(scan.Columns, scan.To)
	for _, key := range scan.Among {
		request.Among.add(scan.Columns, key...)
		request.AmongWidth = len(key)
	}
	body, err := s.post(ctx, "scan", socketRequest{Scan: &request})
	if err != nil {
		return err
	}
	defer body.Close()
	for decoder := gob.NewDecoder(bufio.NewReader(body)); ; {
		var part scanPart
		if err := decoder.Decode(&part); err != nil {
			return fmt.Errorf("read the running daemon's answer: %w", err)
		}
		values, err := part.Cells.values(scan.Columns)
		for ; err == nil && len(values) > 0; values = values[len(scan.Columns):] {
			err = visit(values[:len(scan.Columns)])
		}
		switch {
		case err == nil && part.Stale:
			return sinks.ErrStale
		case err == nil && part.Error != "":
			return errors.New(part.Error)
		case err != nil || part.Done:
			return err
		}
	}
}

func (r scanRequest) scan() (scan sinks.Scan, err error) {
	if r.AmongWidth > len(r.Columns) || len(r.From.Lengths) != 1 || len(r.To.Lengths) != 1 {
		return scan, errors.New("the scan is not whole")
	}
	from, fromErr := r.From.values(r.Columns)
	to, toErr := r.To.values(r.Columns)
	among, amongErr := r.Among.values(r.Columns[:r.AmongWidth])
	if err := errors.Join(fromErr, toErr, amongErr); err != nil {
		return scan, err
	}
	scan = sinks.Scan{Table: r.Table, Columns: r.Columns, Keys: r.Keys, Newest: r.Newest, From: from[0], To: to[0]}
	if r.AmongWidth > 0 {
		scan.Among = slices.Collect(slices.Chunk(among, r.AmongWidth))
	}
	return scan, nil
}

func serveScan(scanner sinks.RowScanner) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := socketRequest{Scan: &scanRequest{}}
		var scan sinks.Scan
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			scan, err = request.Scan.scan()
		}
		if err != nil {
			http.Error(w, fmt.Sprintf("read the request: %v", err), http.StatusBadRequest)
			return
		}
		var part scanPart
		encoder := gob.NewEncoder(w)
		err = scanner.ScanRows(r.Context(), scan, func(row []schemas.Value) error {
			if part.Cells.add(scan.Columns, row...); len(part.Cells.Texts)+len(part.Cells.Lengths) < scanPartBytes {
				return nil
			}
			defer func() { part.Cells = cells{part.Cells.Lengths[:0], part.Cells.Texts[:0]} }()
			return encoder.Encode(part)
		})
		if part.Done, part.Stale = true, errors.Is(err, sinks.ErrStale); err != nil {
			part.Error = err.Error()
		}
		_ = encoder.Encode(part) // The client notices a cut answer.
	}
}
