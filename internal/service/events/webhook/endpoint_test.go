package webhook

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hailring/hailring/internal/cluster/catalog"
)

func TestADeadEndpointCostsARequestAMinuteHoweverMuchWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEndpoint(catalog.Webhook{}, Attempts{}, slog.New(slog.DiscardHandler))
		var up atomic.Bool
		var lanes sync.WaitGroup
		for range 64 * maxLanes {
			lanes.Go(func() {
				for done, retry := false, false; !done; retry = true {
					e.admit(t.Context(), func() {
						time.Sleep(10 * time.Millisecond)
						if done = up.Load(); done {
							e.succeeded(time.Now())
						} else {
							e.failed(time.Now(), "e", &refusal{status: http.StatusInternalServerError}, retry)
						}
					})
				}
			})
		}
		time.Sleep(time.Hour)
		if tries := e.counted().Failed; tries < 60 || tries > 2*maxInFlight+120 {
			t.Errorf("%d requests in an hour", tries)
		}
		up.Store(true)
		mended := time.Now()
		if lanes.Wait(); time.Since(mended) > maxProbePause+2*time.Second {
			t.Errorf("catching up took %v", time.Since(mended))
		}
	})
}

func TestOnlyRetryAfterAndTheEndpointsOwnFailuresDelayOtherEvents(t *testing.T) {
	for name, c := range map[string]struct {
		refusal     refusal
		least, most time.Duration
	}{
		"one bad event":   {refusal{status: http.StatusBadRequest}, 0, 0},
		"no connection":   {refusal{}, firstPause / 2, maxProbePause},
		"too many":        {refusal{status: http.StatusTooManyRequests, retryAfter: 90 * time.Second}, 90 * time.Second, 90 * time.Second},
		"an absurd pause": {refusal{status: http.StatusServiceUnavailable, retryAfter: 1000 * time.Hour}, maxRetryAfter, maxRetryAfter},
	} {
		synctest.Test(t, func(t *testing.T) {
			e, began := newEndpoint(catalog.Webhook{}, Attempts{}, slog.New(slog.DiscardHandler)), time.Now()
			for i := range 20 {
				e.failed(began, "e", &c.refusal, i > 0)
			}
			if e.admit(t.Context(), func() {}); time.Since(began) < c.least || time.Since(began) > c.most {
				t.Errorf("%s: the next event waited %v", name, time.Since(began))
			}
		})
	}
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestPostReadsRetryAfterAndGivesUpOnSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := catalog.Webhook{URL: "https://name.example", Secret: catalog.WebhookSecret{Key: []byte("new"), Old: []byte("old"), OldUntil: time.Now().UnixMilli()}}
		for _, after := range []string{"120", time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat)} {
			r := post(t.Context(), roundTrip(func(r *http.Request) (*http.Response, error) {
				if signature := r.Header.Get("webhook-signature"); strings.Count(signature, "v1,") != 1 {
					t.Errorf("after the overlap, the signature is %s", signature)
				}
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {after}}, Body: http.NoBody}, nil
			}), to, "e", nil, time.Now())
			if r == nil || r.retryAfter != 2*time.Minute {
				t.Errorf("Retry-After: %s gives %+v", after, r)
			}
		}
		began := time.Now()
		r := post(t.Context(), roundTrip(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, context.Cause(r.Context())
		}), to, "e", nil, began)
		if r == nil || time.Since(began) != requestTimeout {
			t.Errorf("silence gives %+v after %v", r, time.Since(began))
		}
	})
}

func TestANewEventDoesNotQueueBehindRefusedOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEndpoint(catalog.Webhook{}, Attempts{}, slog.New(slog.DiscardHandler))
		refuse := func() { e.failed(time.Now(), "", &refusal{status: http.StatusBadRequest}, false) }
		for range downAfter {
			refuse()
		}
		for range 30 {
			go e.readmit(t.Context(), refuse)
		}
		synctest.Wait()
		began := time.Now()
		if e.admit(t.Context(), func() {}); time.Since(began) > 2*maxProbePause {
			t.Errorf("it waited for %v", time.Since(began))
		}
	})
}
