package rest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/ops/admission"
)

const (
	// WriteTimeout is for a reply, on top of any time that its route may wait.
	WriteTimeout = 30 * time.Second
	// TransferTimeout bounds a whole upload or download.
	TransferTimeout = 10 * time.Minute
	// maxDrainBytes is how much of a refused body is read, so that its sender gets to see the refusal.
	maxDrainBytes = 64 << 20
)

// ErrOverloaded is the reply when admission control sheds a request.
var ErrOverloaded = problem.New(http.StatusServiceUnavailable, "overloaded",
	"this node has too many requests of this kind; send it again later, or to another node")

var refusalOf = [admission.Verdicts]*problem.Problem{
	admission.Overloaded: ErrOverloaded,
	admission.RateLimited: problem.New(http.StatusTooManyRequests, "rate_limited",
		"this token's subject is over its limit of requests a second; send it again later"),
	admission.TooManyPolls: problem.New(http.StatusTooManyRequests, "too_many_polls",
		fmt.Sprintf("this token's subject has %d long-polls and streams open already", admission.PollsPerPerson)),
}

// Classifier gives a request's admission class from its raw query.
type Classifier func(rawQuery string) admission.Class

// Always puts all of a route's requests in one class.
func Always(class admission.Class) Classifier {
	return func(string) admission.Class { return class }
}

// PollIfGiven classes a request as a long-poll if the parameter is given and is not zero.
func PollIfGiven(parameter string) Classifier {
	return func(rawQuery string) admission.Class {
		query, _ := url.ParseQuery(rawQuery) // the handler refuses a bad one
		if strings.Trim(query.Get(parameter), "0.") != "" {
			return admission.Poll
		}
		return admission.Trip
	}
}

// ClassOf gives the admission class of a request for this route.
func (r Route) ClassOf(rawQuery string) admission.Class {
	switch {
	case r.Class != nil:
		return r.Class(rawQuery)
	case r.Allow.isPublic() || !slices.Contains(r.Allow, auth.Backend):
		return admission.Control
	}
	return admission.Trip
}

// serveWithinLimits applies admission control, and the route's limits of time and size.
func (s *Server) serveWithinLimits(w http.ResponseWriter, r *http.Request, matched Route, caller auth.Caller) {
	now, class := time.Now(), matched.ClassOf(r.URL.RawQuery)
	if verdict := s.config.Gate.Enter(class, caller, now); verdict != admission.Admitted {
		refuseUnread(w, r, refusalOf[verdict])
		return
	}
	defer s.config.Gate.Leave(class, caller)

	if s.check != nil {
		if err := s.check(r); err != nil {
			s.Fail(w, r, err)
			return
		}
	}
	if matched.Transfer {
		_ = http.NewResponseController(w).SetWriteDeadline(now.Add(max(matched.Timeout, TransferTimeout) + WriteTimeout))
		s.mux.ServeHTTP(w, r)
		return
	}
	if matched.Timeout != 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(now.Add(matched.Timeout + WriteTimeout))
	}
	limit := cmp.Or(matched.MaxBody, MaxBodyBytes)
	size := bodySize(r, limit)
	if size > limit {
		refuseUnread(w, r, bodyTooLarge(limit))
		return
	}
	if size > admission.SmallBody {
		// The wait comes out of the request's own time.
		ctx, cancel := context.WithDeadline(r.Context(), now.Add(cmp.Or(matched.Timeout, RequestTimeout)))
		defer cancel()
		if !s.config.Gate.Reserve(ctx, class, size) {
			refuseUnread(w, r, ErrOverloaded)
			return
		}
		defer s.config.Gate.Release(class, size)
		r = r.WithContext(ctx)
	}
	s.mux.ServeHTTP(w, r)
}

// AllowTime gives a reply that comes from elsewhere as long as its route's own would have.
func (s *Server) AllowTime(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.find(r).Timeout + WriteTimeout))
}

func bodyTooLarge(limit int64) *problem.Problem {
	return problem.TooLarge("the body is too large: the limit is %d bytes", limit)
}

// bodySize is the most that a body may turn out to hold. One of unknown length is
// read far enough to tell whether it is small.
func bodySize(r *http.Request, limit int64) int64 {
	if r.ContentLength >= 0 {
		return r.ContentLength
	}
	head, _ := io.ReadAll(io.LimitReader(r.Body, admission.SmallBody+1)) // the handler's read fails again
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	if len(head) > admission.SmallBody {
		return limit
	}
	return int64(len(head))
}

// refuseUnread answers at once, and then discards the body: a client that is
// still sending would otherwise see a broken connection instead of the cause.
func refuseUnread(w http.ResponseWriter, r *http.Request, refusal *problem.Problem) {
	var text bytes.Buffer
	_ = EncodeJSON(&text, refusal) // a problem is plain text, which always encodes
	maps.Copy(w.Header(), refusal.GetHeaders())
	w.Header().Set("Content-Type", problem.MediaType)
	w.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	if r.ContentLength < 0 || r.ContentLength > maxDrainBytes {
		w.Header().Set("Connection", "close")
	}
	connection := http.NewResponseController(w)
	_ = connection.EnableFullDuplex()
	w.WriteHeader(refusal.Status)
	_, _ = w.Write(text.Bytes())
	_ = connection.Flush()
	if _, err := io.CopyN(io.Discard, r.Body, maxDrainBytes+1); !errors.Is(err, io.EOF) {
		// What is left of the body must not be read as a request.
		if conn, _, err := connection.Hijack(); err == nil {
			_ = conn.Close()
		}
	}
}
