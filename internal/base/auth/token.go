package auth

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

// maxSubjectBytes is the longest id of a driver or rider.
const maxSubjectBytes = 128

// Role is the kind of caller.
type Role string

// The roles.
const (
	Operator   Role = "operator"
	Dispatcher Role = "dispatcher" // works the console's desk, and configures nothing
	Backend    Role = "backend"
	Driver     Role = "driver"
	Rider      Role = "rider"
	Monitor    Role = "monitor" // reads the metrics, and nothing else
)

// Staff reports whether the role acts for everyone, and not for one person.
func (r Role) Staff() bool { return r == Operator || r == Dispatcher || r == Backend }

// Caller is who a token speaks for.
type Caller struct {
	Role Role
	// Subject is a driver's or rider's id. For other roles it is an optional name.
	Subject string
}

// String gives "role:subject", or the role alone.
func (c Caller) String() string {
	if c.Subject == "" {
		return string(c.Role)
	}
	return string(c.Role) + ":" + c.Subject
}

// Named reports whether the caller is a member of staff whom a trip's history can name.
func (c Caller) Named() bool { return (c.Role == Operator || c.Role == Dispatcher) && c.Subject != "" }

func (c Caller) check() error {
	forbidden := func(r rune) bool { return r == '/' || unicode.IsControl(r) }
	person := c.Role == Driver || c.Role == Rider
	switch {
	case !person && !c.Role.Staff() && c.Role != Monitor:
		return fmt.Errorf("role must be operator, dispatcher, backend, driver, rider or monitor, not %.64q", c.Role)
	case person && c.Subject == "":
		return fmt.Errorf("subject is required: it is the %s's id", c.Role)
	case len(c.Subject) > maxSubjectBytes || !utf8.ValidString(c.Subject) || strings.ContainsFunc(c.Subject, forbidden):
		return fmt.Errorf("subject must be at most %d bytes of text without / or control characters", maxSubjectBytes)
	}
	return nil
}

type claims struct {
	jwt.RegisteredClaims
	Role Role `json:"role"`
}

// Sign makes a token that is good until expires, rounded up to a whole second.
func Sign(key []byte, caller Caller, expires time.Time) (string, error) {
	return SignAt(key, caller, time.Now(), expires)
}

// SignAt is Sign with the time of issue, which decides whether a revocation covers the token.
func SignAt(key []byte, caller Caller, issued, expires time.Time) (string, error) {
	if err := caller.check(); err != nil {
		return "", err
	}
	if len(key) == 0 {
		return "", errors.New("there is no key to sign with")
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Role:             caller.Role,
		RegisteredClaims: jwt.RegisteredClaims{Subject: caller.Subject, IssuedAt: jwt.NewNumericDate(issued), ExpiresAt: jwt.NewNumericDate(expires.Add(time.Second - 1))},
	}).SignedString(key)
}
