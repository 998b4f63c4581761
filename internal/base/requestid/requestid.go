// Package requestid names a request, so that the log lines it causes on every
// node can be found together.
package requestid

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
)

const maxBytes = 128

// Choose keeps the caller's id if it is safe in a header and a log, and otherwise makes one.
func Choose(given string) string {
	unsafe := func(r rune) bool { return r <= ' ' || r > '~' }
	if given != "" && len(given) <= maxBytes && !strings.ContainsFunc(given, unsafe) {
		return given
	}
	return strconv.FormatUint(rand.Uint64()|1<<63, 16)
}

type key struct{}

// With attaches an id, unless it is empty.
func With(ctx context.Context, id string) context.Context {
	if id == "" {
		return ctx
	}
	return context.WithValue(ctx, key{}, id)
}

// From gives the id, or "" for work that no request asked for.
func From(ctx context.Context) string {
	id, _ := ctx.Value(key{}).(string)
	return id
}

// Attr is the id as a field of a log line. With no id, handlers leave it out.
func Attr(ctx context.Context) slog.Attr {
	if id := From(ctx); id != "" {
		return slog.String("request_id", id)
	}
	return slog.Attr{}
}
