package bigquery

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	bq "cloud.google.com/go/bigquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

const secret = "hunter2"

// commit runs a transaction on a stand-in, whose answers the function writes.
func commit(t *testing.T, answer func(w http.ResponseWriter, request int)) (requests int, err error) {
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { answer(w, int(count.Add(1))) }))
	defer server.Close()
	w, err := newWarehouse(t.Context(), Config{Project: "p", Endpoint: server.URL})
	require.NoError(t, err)
	defer w.Close()
	_, err = w.Transact(t.Context(), nil)
	return int(count.Load()), err
}

func writeJob(w http.ResponseWriter, status string) {
	fmt.Fprintf(w, `{"jobReference":{"projectId":"p","jobId":"j"},"configuration":{"query":{}},"status":{%s}}`, status)
}

func failJob(w http.ResponseWriter, reason, message string) {
	writeJob(w, fmt.Sprintf(`"state":"DONE","errorResult":{"reason":%q,"message":%q}`, reason, message))
}

func TestFailedJobsAreExplained(t *testing.T) {
	failure := func(reason, message string) error {
		requests, err := commit(t, func(w http.ResponseWriter, _ int) { failJob(w, reason, message) })
		assert.Equal(t, 1, requests, "repeating it cannot help")
		return err
	}
	refusal, ok := errors.AsType[*staged.Refusal](failure("accessDenied", "Permission bigquery.tables.updateData denied on table p:shop.items"))
	require.True(t, ok && refusal.Denied)
	assert.Contains(t, refusal.Reason, "bigquery.tables.updateData")
	assert.ErrorContains(t, failure("quotaExceeded", "Your project exceeded quota for imports per project"), "raise flush_interval: Your project")
	assert.ErrorIs(t, failure("invalidQuery", "Query error: "+fenceMessage+" at [3:1]"), sinks.ErrFenced)
	assert.ErrorAs(t, failure("stopped", "Job execution was cancelled: Job timed out after 10 sec"), new(*staged.Overtime))
	assert.NotErrorAs(t, failure("stopped", "Job execution was cancelled: User requested cancellation"), new(*staged.Overtime))

	bad, ok := errors.AsType[*sinks.DataError](failure("invalidQuery", "Query error: Invalid NUMERIC value: "+secret+" at [2:1]"))
	require.True(t, ok)
	assert.NotContains(t, bad.Reason, secret)
	assert.ErrorAs(t, failure("invalidQuery", "Query error: numeric overflow: 1 * 2 at [2:1]"), new(*sinks.DataError))
	assert.ErrorAs(t, failure("invalidQuery", "Query error: Name overflow_count not found inside t at [2:1]"), new(*staged.Refusal), "no row is at fault")
}

func TestBilledBytesAreCappedAndCounted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), `"maximumBytesBilled":"500"`)
		writeJob(w, `"state":"DONE","errorResult":{"reason":"bytesBilledLimitExceeded"}},"statistics":{"query":{"totalBytesBilled":"20"}`)
	}))
	defer server.Close()
	sink, err := Open(t.Context(), Config{Project: "p", Endpoint: server.URL, MaxBytesBilled: 500})
	require.NoError(t, err)
	defer sink.Close()
	for range 2 {
		_, err = sink.(billedSink).warehouse.Transact(t.Context(), nil)
		require.ErrorContains(t, err, "max_bytes_billed")
	}
	assert.EqualValues(t, 40, sink.(sinks.Biller).BytesBilled())
}

func TestAJobThatIsTurnedAwayRunsAgain(t *testing.T) {
	requests, err := commit(t, func(w http.ResponseWriter, request int) {
		if request == 1 {
			failJob(w, "invalidQuery", "Transaction is aborted due to concurrent update against table p:_dg_meta._dg_tables")
		} else {
			writeJob(w, `"state":"DONE"`)
		}
	})
	require.NoError(t, err)
	assert.Equal(t, 2, requests)
}

func TestRateLimitsAreOutwaitedAndThenReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, calls := time.Now(), 0
		err := repeat(t.Context(), func() error {
			calls++
			return &jobError{"j", &bq.Error{Reason: "rateLimitExceeded", Message: "too many table update operations"}}
		})
		assert.Greater(t, time.Since(began), 10*time.Second, "BigQuery counts in windows of 10 s")
		assert.Equal(t, attempts, calls)
		assert.ErrorContains(t, explain(err), "quota is used up")
	})
}

func TestAJobThatCannotBeWatchedHasAnUnknownOutcome(t *testing.T) {
	requests, err := commit(t, func(w http.ResponseWriter, request int) {
		if request == 1 {
			writeJob(w, `"state":"RUNNING"`)
		} else {
			http.Error(w, `{"error":{"code":403,"message":"no","errors":[{"reason":"accessDenied"}]}}`, http.StatusForbidden)
		}
	})
	require.ErrorContains(t, err, "unknown outcome")
	assert.NotErrorAs(t, err, new(*staged.Refusal), "a refusal would promise that nothing changed")
	assert.Equal(t, 3, requests, "it is started, asked after and cancelled")
}

func TestWrongCredentialsAreNamedAndNeverShown(t *testing.T) {
	_, err := commit(t, func(w http.ResponseWriter, _ int) {
		http.Error(w, `{"error":{"code":401,"message":"Request had invalid authentication credentials."}}`, http.StatusUnauthorized)
	})
	assert.ErrorContains(t, err, "check credentials_file")

	refused := func(path string) {
		_, err := Open(t.Context(), Config{Project: "p", CredentialsFile: path, Endpoint: "https://127.0.0.1:1/"})
		require.ErrorContains(t, err, "service account's key")
		assert.NotContains(t, err.Error(), secret)
	}
	refused(`{"private_key":"` + secret + `"}`)
	file := filepath.Join(t.TempDir(), "key.json")
	for _, text := range []string{"", `{"private_key":"` + secret, `{"type":"unknown","private_key":"` + secret + `"}`} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		refused(file)
	}
}
