package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/ops/admission"
)

// maxDrainBytes is how much of a refused body is read, so that its sender gets to see the refusal.
const maxDrainBytes = 64 << 20

// serveWithinLimits applies the decisions of limits.go and package admission to net/http.
func (s *server) serveWithinLimits(w http.ResponseWriter, r *http.Request, matched route, caller auth.Caller) {
	now, class := time.Now(), matched.class(r.URL.RawQuery)
	if verdict := s.Gate.Enter(class, caller, now); verdict != admission.Admitted {
		refuseUnread(w, r, refusalOf[verdict])
		return
	}
	defer s.Gate.Leave(class, caller)

	if matched.isTransfer() {
		_ = http.NewResponseController(w).SetWriteDeadline(now.Add(max(matched.timeout, transferTimeout) + WriteTimeout))
		s.table.ServeHTTP(w, r)
		return
	}
	if matched.timeout != 0 {
		_ = http.NewResponseController(w).SetWriteDeadline(now.Add(matched.timeout + WriteTimeout))
	}
	limit := cmp.Or(matched.maxBody, maxBodyBytes)
	size := bodySize(r, limit)
	if size > limit {
		refuseUnread(w, r, bodyTooLarge(limit))
		return
	}
	if size > admission.SmallBody {
		// The wait comes out of the request's own time.
		ctx, cancel := context.WithDeadline(r.Context(), now.Add(cmp.Or(matched.timeout, requestTimeout)))
		defer cancel()
		if !s.Gate.Reserve(ctx, class, size) {
			refuseUnread(w, r, refusalOf[admission.Overloaded])
			return
		}
		defer s.Gate.Release(class, size)
		r = r.WithContext(ctx)
	}
	s.table.ServeHTTP(w, r)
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
func refuseUnread(w http.ResponseWriter, r *http.Request, refusal *problem) {
	var text bytes.Buffer
	_ = encodeJSON(&text, refusal) // a problem is plain text, which always encodes
	maps.Copy(w.Header(), refusal.GetHeaders())
	w.Header().Set("Content-Type", problemType)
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
