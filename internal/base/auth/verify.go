package auth

import (
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxTokenBytes = 2048
	// remembered covers the phones that one node serves, in about 50 MB when full.
	remembered = 1 << 17
)

// The reasons for which a token is refused. None quotes it.
var (
	ErrMalformed = errors.New("the token is not one of Hailring's: it must be an HS256 JWT with role, exp and, for a driver or rider, sub")
	ErrSignature = errors.New("the token was not signed with this cluster's secret")
	ErrExpired   = errors.New("the token has expired")
	ErrEarly     = errors.New("the token is not valid yet")
)

// Verifier checks tokens. It is safe for use by many goroutines.
type Verifier struct {
	keys   jwt.VerificationKeySet
	parser *jwt.Parser
	// grants holds well-signed tokens only, so a stranger cannot push one out.
	grants *lru.Cache[string, grant]
}

// Claims are what a well-signed token says.
type Claims struct {
	Caller
	// IssuedAt is in Unix seconds, and 0 if the token does not say, so that any revocation covers it.
	IssuedAt int64
	// ExpiresAt is the first Unix second in which it is refused.
	ExpiresAt int64
}

type grant struct {
	claims Claims
	from   int64 // Unix seconds
}

// NewVerifier accepts tokens signed with any of the keys.
func NewVerifier(keys [][]byte) *Verifier {
	v := &Verifier{parser: jwt.NewParser(
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithStrictDecoding(),
		jwt.WithoutClaimsValidation(), // Verify checks the times, on every use
	)}
	for _, key := range keys {
		v.keys.Keys = append(v.keys.Keys, key)
	}
	v.grants, _ = lru.New[string, grant](remembered) // fails only for a size below 1
	return v
}

// Verify says who a token speaks for. For one that it has seen before, it
// allocates nothing. It keeps no reference to text.
func (v *Verifier) Verify(text string, now time.Time) (Claims, error) {
	if len(text) > maxTokenBytes {
		return Claims{}, ErrMalformed
	}
	g, known := v.grants.Get(text)
	if !known {
		var err error
		if g, err = v.parse(text); err != nil {
			return Claims{}, err
		}
		v.grants.Add(strings.Clone(text), g)
	}
	switch second := now.Unix(); {
	case second >= g.claims.ExpiresAt:
		return Claims{}, ErrExpired
	case second < g.from:
		return Claims{}, ErrEarly
	}
	return g.claims, nil
}

func (v *Verifier) parse(text string) (grant, error) {
	var c claims
	_, err := v.parser.ParseWithClaims(text, &c, func(*jwt.Token) (any, error) { return v.keys, nil })
	caller := Caller{Role: c.Role, Subject: c.Subject}
	switch {
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return grant{}, ErrSignature
	case err != nil || c.ExpiresAt == nil || caller.check() != nil:
		return grant{}, ErrMalformed
	}
	g := grant{claims: Claims{Caller: caller, ExpiresAt: c.ExpiresAt.Unix()}}
	if c.IssuedAt != nil {
		g.claims.IssuedAt = max(0, c.IssuedAt.Unix())
	}
	if c.NotBefore != nil {
		g.from = c.NotBefore.Unix()
	}
	return g, nil
}
