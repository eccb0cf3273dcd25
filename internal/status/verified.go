package status

import (
	"fmt"
	"strings"
	"time"
)

const minuteLayout = "2006-01-02 15:04 UTC"

// Verified words when the table was last compared with its source, and what holds up the next time. It is empty if that was never tried.
func (t Table) Verified() string {
	var parts []string
	if t.Verification != nil {
		parts = append(parts, "verified "+t.Verification.At.UTC().Format(minuteLayout))
	}
	if t.Unverified != "" {
		parts = append(parts, "cannot be verified: "+t.Unverified)
	} else if t.Verifying != nil {
		parts = append(parts, fmt.Sprintf("being verified, at row %d", t.Verifying.Rows))
	}
	return strings.Join(parts, "; ")
}

// Verified sums up those of the tables, or is empty if none was verified or tried.
func (s Pipeline) Verified() string {
	var oldest time.Time
	var held string
	verified, tables := 0, 0
	for _, t := range s.Tables {
		if t.Destination != "" {
			tables++
		}
		if t.Unverified != "" && held == "" {
			held = t.Name + " cannot be verified: " + t.Unverified
		}
		if t.Verification == nil {
			continue
		}
		if verified++; oldest.IsZero() || t.Verification.At.Before(oldest) {
			oldest = t.Verification.At
		}
	}
	if verified == 0 {
		return held
	}
	return strings.TrimSuffix(fmt.Sprintf("%d of %d tables verified since %s; %s", verified, tables, oldest.UTC().Format(minuteLayout), held), "; ")
}
