// Package problem builds the API's error replies, which are problem documents (RFC 9457).
package problem

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/hailring/hailring/client"
)

// Problem is a client.Problem that huma can send.
type Problem client.Problem

// The replies to a failure whose cause is not the client's to see.
var (
	ErrInternal = New(http.StatusInternalServerError, "internal", "the node failed to serve the request; its log has the cause")
	ErrTimeout  = New(http.StatusServiceUnavailable, "unavailable",
		"the request could not be served in time, and may have taken effect; it is safe to send again, "+
			"but a new trip, tip, refund, adjustment or payment retry only with the Idempotency-Key that it had")
)

// New makes a Problem. Programs read the code, and people the detail.
func New(status int, code, detail string) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

// Malformed refuses a request that cannot be parsed.
func Malformed(detail string) *Problem {
	return New(http.StatusBadRequest, "malformed_request", detail)
}

// TooLarge refuses a request that is over a limit of size.
func TooLarge(format string, args ...any) *Problem {
	return New(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf(format, args...))
}

// Forbidden refuses a caller whose token is valid, but not for this.
func Forbidden(format string, args ...any) *Problem {
	return New(http.StatusForbidden, "forbidden", fmt.Sprintf(format, args...))
}

// Invalid refuses a field. The complaint is the rest of a sentence that starts with its name.
func Invalid(field, complaint string) *Problem {
	return New(http.StatusUnprocessableEntity, "invalid_field", Sentence(field, complaint))
}

// Sentence joins a field and a complaint about it. A complaint that starts with
// a dot is about a field inside, and the field "" is the whole body.
func Sentence(field, complaint string) string {
	if strings.HasPrefix(complaint, ".") {
		return strings.TrimPrefix(field+complaint, ".")
	}
	if field == "" {
		field = "the body"
	}
	return field + " " + complaint
}

// The complaints that huma's validation and the heartbeat routes share.
const (
	IsRequired    = "is required"
	MustBeNumber  = "must be a number"
	MustBeInteger = "must be a whole number"
	MustBeString  = "must be a string"
	MustBeArray   = "must be an array"
	MustBeObject  = "must be an object"
	MustBeTime    = "must be an RFC 3339 time, such as 2026-01-02T15:04:05Z"
)

// First returns the first refusal, as an error that is nil if there is none.
func First(refusals ...*Problem) error {
	for _, p := range refusals {
		if p != nil {
			return p
		}
	}
	return nil
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return MediaType }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
		return http.Header{"Retry-After": {"1"}}
	}
	if p.Status == http.StatusUnauthorized {
		return http.Header{"Www-Authenticate": {`Bearer realm="hailring"`}}
	}
	return nil
}

// MediaType is the Content-Type of a Problem.
const MediaType = "application/problem+json"
