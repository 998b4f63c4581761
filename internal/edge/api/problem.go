package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/requestid"
)

const (
	problemType = "application/problem+json"
	// maxComplaints bounds the faults that one detail lists.
	maxComplaints = 5
)

// problem is a client.Problem that huma can send.
type problem client.Problem

var (
	errInternal = newProblem(http.StatusInternalServerError, "internal", "the node failed to serve the request; its log has the cause")
	errTimeout  = newProblem(http.StatusServiceUnavailable, "unavailable",
		"the request could not be served in time, and may have taken effect; it is safe to send again, "+
			"but a new trip, tip, refund, adjustment or payment retry only with the Idempotency-Key that it had")
)

var statusOfKind = map[fault.Kind]int{
	fault.Invalid:     http.StatusUnprocessableEntity,
	fault.NotFound:    http.StatusNotFound,
	fault.Conflict:    http.StatusConflict,
	fault.TooLarge:    http.StatusRequestEntityTooLarge,
	fault.Gone:        http.StatusGone,
	fault.Unavailable: http.StatusServiceUnavailable,
}

func newProblem(status int, code, detail string) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func (p *problem) GetHeaders() http.Header {
	if p.Status == http.StatusServiceUnavailable || p.Status == http.StatusTooManyRequests {
		return http.Header{"Retry-After": {"1"}}
	}
	if p.Status == http.StatusUnauthorized {
		return http.Header{"Www-Authenticate": {`Bearer realm="hailring"`}}
	}
	return nil
}

// write sends the problem where huma is not involved.
func (p *problem) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = encodeJSON(w, p) // a problem is plain text, which always encodes
}

// problemFor decides what a client learns of a handler's error. The text of an
// error that is not meant for clients goes to the log only.
func (s *server) problemFor(ctx context.Context, r route, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if f, ok := errors.AsType[*fault.Error](err); ok && statusOfKind[f.Kind] != 0 {
		return newProblem(statusOfKind[f.Kind], f.Code, f.Detail)
	}
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return errTimeout
	}
	s.Log.Error("request failed", requestid.Attr(ctx), "route", r.pattern, "error", err)
	return errInternal
}

// invalid refuses a field. The complaint is the rest of a sentence that starts with its name.
func invalid(field, complaint string) *problem {
	return newProblem(http.StatusUnprocessableEntity, "invalid_field", sentence(field, complaint))
}

// sentence joins a field and a complaint about it. A complaint that starts with
// a dot is about a field inside, and the field "" is the whole body.
func sentence(field, complaint string) string {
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
	isRequired    = "is required"
	mustBeNumber  = "must be a number"
	mustBeInteger = "must be a whole number"
	mustBeString  = "must be a string"
	mustBeArray   = "must be an array"
	mustBeObject  = "must be an object"
	mustBeTime    = "must be an RFC 3339 time, such as 2026-01-02T15:04:05Z"
)

// rewordings are for the messages of huma's that cannot be configured.
var rewordings = map[string]string{
	"required query parameter is missing": isRequired,
	"invalid float":                       mustBeNumber,
	"invalid integer":                     mustBeInteger,
}

// huma is configured through package variables.
func init() {
	huma.NewError = humaProblem
	huma.ValidateStrictCasing = true
	huma.DefaultArrayNullable = false

	validation.MsgExpectedRequiredProperty = ".%s " + isRequired
	validation.MsgExpectedNumber = mustBeNumber
	validation.MsgExpectedInteger = mustBeInteger
	validation.MsgExpectedString = mustBeString
	validation.MsgExpectedArray = mustBeArray
	validation.MsgExpectedObject = mustBeObject
	validation.MsgExpectedRFC3339DateTime = mustBeTime
	validation.MsgExpectedOneOf = "must be one of %s"
	validation.MsgExpectedMinimumNumber = "must be at least %v"
	validation.MsgExpectedExclusiveMinimumNumber = "must be above %v"
	validation.MsgExpectedMaximumNumber = "must be at most %v"
	validation.MsgExpectedMinLength = "must have a length of at least %d"
	validation.MsgExpectedMaxLength = "must have a length of at most %d"
	validation.MsgExpectedMaxItems = "must have at most %d entries"
}

// complaintsOf words the first of huma's findings as sentences.
func complaintsOf(causes []error) (complaints []string) {
	for _, cause := range causes[:min(len(causes), maxComplaints)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			_, field, _ := strings.Cut(detail.Location, ".") // after "body", "query", "path" or "header"
			complaint, reworded := rewordings[detail.Message]
			if !reworded {
				complaint = detail.Message
			}
			complaints = append(complaints, sentence(field, complaint))
		}
	}
	return complaints
}

// humaProblem describes a request that huma refused before any handler saw it.
func humaProblem(status int, message string, causes ...error) huma.StatusError {
	if complaints := complaintsOf(causes); complaints != nil {
		message = strings.Join(complaints, "; ")
	}
	switch status {
	case http.StatusUnprocessableEntity:
		return newProblem(status, "invalid_field", message)
	case http.StatusRequestEntityTooLarge:
		return newProblem(status, "too_large", message)
	case http.StatusRequestTimeout:
		return newProblem(status, "slow_request", message)
	default:
		// huma calls a body that breaks off a 500, but the fault is the sender's.
		return newProblem(http.StatusBadRequest, "malformed_request", message)
	}
}
