package rest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/requestid"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/service/regions"
)

// JSONType is the Content-Type of every body but a file or a problem.
const JSONType = "application/json"

// EncodeJSON writes a value as the API's replies do, with a newline after it.
func EncodeJSON(w io.Writer, value any) error {
	data, err := appendJSON(nil, value)
	if err != nil {
		return err
	}
	_, _ = w.Write(data) // a client that has gone is no fault of the node's
	return nil
}

func appendJSON(to []byte, value any) ([]byte, error) {
	text := bytes.NewBuffer(to)
	err := json.MarshalWrite(text, value)
	if err != nil { // allowing this from the start would cost every reply a second pass
		err = json.MarshalWrite(text, value, jsontext.AllowInvalidUTF8(true))
	}
	return append(text.Bytes(), '\n'), err
}

// Refuse sends a problem where huma is not involved.
func Refuse(w http.ResponseWriter, p *problem.Problem) {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problem.MediaType)
	w.WriteHeader(p.Status)
	_ = EncodeJSON(w, p) // a problem is plain text, which always encodes
}

var statusOfKind = map[fault.Kind]int{
	fault.Invalid:     http.StatusUnprocessableEntity,
	fault.NotFound:    http.StatusNotFound,
	fault.Conflict:    http.StatusConflict,
	fault.TooLarge:    http.StatusRequestEntityTooLarge,
	fault.Stale:       http.StatusPreconditionFailed,
	fault.Forbidden:   http.StatusForbidden,
	fault.Gone:        http.StatusGone,
	fault.Unavailable: http.StatusServiceUnavailable,
	fault.Misdirected: http.StatusMisdirectedRequest,
}

// failed counts a handler's error, and gives its reply.
func (s *Server) failed(ctx context.Context, pattern string, err error) *problem.Problem {
	refusal := s.problemFor(ctx, pattern, err)
	s.config.Monitor.Failed(refusal.Status)
	return refusal
}

// problemFor decides what a client learns of a handler's error. The text of an
// error that is not meant for clients goes to the log only.
func (s *Server) problemFor(ctx context.Context, pattern string, err error) *problem.Problem {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p
	}
	if elsewhere, ok := errors.AsType[regions.Elsewhere](err); ok {
		p := problem.New(http.StatusMisdirectedRequest, "other_region", elsewhere.Error())
		p.Region = elsewhere.Region
		return p
	}
	if f, ok := errors.AsType[*fault.Error](err); ok && statusOfKind[f.Kind] != 0 {
		return problem.New(statusOfKind[f.Kind], f.Code, f.Detail)
	}
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return problem.ErrTimeout
	}
	s.config.Log.Error("request failed", requestid.Attr(ctx), "route", pattern, "error", err)
	return problem.ErrInternal
}

// maxComplaints bounds the faults that one detail lists.
const maxComplaints = 5

// rewordings are for the messages of huma's that cannot be configured.
var rewordings = map[string]string{
	"required query parameter is missing": problem.IsRequired,
	"invalid float":                       problem.MustBeNumber,
	"invalid integer":                     problem.MustBeInteger,
}

// huma is configured through package variables.
func init() {
	huma.NewError = humaProblem
	huma.ValidateStrictCasing = true
	huma.DefaultArrayNullable = false

	validation.MsgExpectedRequiredProperty = ".%s " + problem.IsRequired
	validation.MsgExpectedNumber = problem.MustBeNumber
	validation.MsgExpectedInteger = problem.MustBeInteger
	validation.MsgExpectedString = problem.MustBeString
	validation.MsgExpectedArray = problem.MustBeArray
	validation.MsgExpectedObject = problem.MustBeObject
	validation.MsgExpectedRFC3339DateTime = problem.MustBeTime
	validation.MsgExpectedOneOf = "must be one of %s"
	validation.MsgExpectedMinimumNumber = "must be at least %.15g"
	validation.MsgExpectedExclusiveMinimumNumber = "must be above %.15g"
	validation.MsgExpectedMaximumNumber = "must be at most %.15g"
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
			complaints = append(complaints, problem.Sentence(field, complaint))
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
		return problem.New(status, "invalid_field", message)
	case http.StatusRequestEntityTooLarge:
		return problem.New(status, "too_large", message)
	case http.StatusRequestTimeout:
		return problem.New(status, "slow_request", message)
	default:
		// huma calls a body that breaks off a 500, but the fault is the sender's.
		return problem.Malformed(message)
	}
}
