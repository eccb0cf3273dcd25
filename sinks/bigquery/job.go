package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	bq "cloud.google.com/go/bigquery"

	"github.com/driftgate/driftgate/internal/retry"
)

const (
	// callTime bounds one call. The client itself would retry for ever, and the outage would not show.
	callTime    = 30 * time.Second
	uploadTime  = 10 * time.Minute
	cleanupTime = 10 * time.Second
	// attempts, with waits that double from firstWait to lastWait, outlast BigQuery's windows of 10 seconds.
	attempts  = 7
	firstWait = 500 * time.Millisecond
	lastWait  = 16 * time.Second
)

var jobLabels = map[string]string{"application": "driftgate"}

// runJob starts a job and waits for its end. Its id makes a request that is sent twice start one job.
func (w *warehouse) runJob(ctx context.Context, limit time.Duration, start func(context.Context, string) (*bq.Job, error)) (*bq.Job, error) {
	id := "driftgate_" + rand.Text()
	starting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	job, err := start(starting, id)
	if hasStatus(err, http.StatusConflict) {
		job, err = w.client.JobFromID(starting, id)
	}
	if err != nil {
		return nil, err
	}
	status, err := await(ctx, job)
	if err != nil {
		// If it runs on, the fence decides between it and the next claim.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		_ = job.Cancel(ctx)
		// Not wrapped: it must not be taken for the job's own failure.
		return nil, fmt.Errorf("job %s has an unknown outcome: %s", id, err.Error())
	}
	if status.Statistics != nil {
		if query, ok := status.Statistics.Details.(*bq.QueryStatistics); ok { // A script that fails is billed for what it has run.
			w.billed.Add(query.TotalBytesBilled)
		}
	}
	if failure, ok := errors.AsType[*bq.Error](status.Err()); ok {
		return nil, &jobError{id, failure}
	}
	return job, status.Err()
}

// await polls, because Job.Wait takes a job that failed on a rate limit for a call to repeat.
func await(ctx context.Context, job *bq.Job) (*bq.JobStatus, error) {
	status := job.LastStatus()
	for wait := 20 * time.Millisecond; status == nil || !status.Done(); wait = min(wait*3/2, time.Second) {
		if !retry.Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
		asking, cancel := context.WithTimeout(ctx, callTime)
		var err error
		status, err = job.Status(asking)
		if cancel(); err != nil {
			return nil, err
		}
	}
	return status, nil
}

// repeat makes a call again while BigQuery turns it away, unapplied, for a conflict or a rate limit.
func repeat(ctx context.Context, call func() error) error {
	backoff := retry.Backoff{First: firstWait, Max: lastWait}
	for attempt := 1; ; attempt++ {
		err := call()
		if attempt == attempts || !isPassing(err) {
			return err
		}
		if !backoff.Wait(ctx) {
			return ctx.Err()
		}
	}
}
