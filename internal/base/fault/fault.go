// Package fault is the error that a client is meant to see. It keeps its kind
// and code on the way through other nodes, and the API turns it into a problem
// document. Any other error is internal.
package fault

import "fmt"

// Kind says whose fault it is and whether trying again can help.
type Kind uint8

// The kinds. Their numbers travel between nodes and never change.
const (
	Invalid     Kind = 1 // the input is wrong (422)
	NotFound    Kind = 2 // there is no such thing (404)
	Conflict    Kind = 3 // the state does not allow it (409)
	TooLarge    Kind = 4 // the input is past a stated limit (413)
	Unavailable Kind = 5 // not now; the same request is safe to send again (503)
	Gone        Kind = 6 // it has passed its retention (410)
	Stale       Kind = 7 // it is not at the version that the request names (412)
	Forbidden   Kind = 8 // the person may not (403)
	Misdirected Kind = 9 // another region must serve it (421)
)

// Error is a refusal with a stable, snake_case code and a sentence naming the cause.
type Error struct {
	Kind   Kind   `cbor:"1,keyasint"`
	Code   string `cbor:"2,keyasint"`
	Detail string `cbor:"3,keyasint"`
}

// New builds an Error, formatting its detail.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// InvalidField refuses a value in a request. The sentence names its field.
func InvalidField(format string, args ...any) error {
	return New(Invalid, "invalid_field", format, args...)
}

func (e *Error) Error() string { return e.Detail }
