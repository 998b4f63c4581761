package client

import (
	"context"
	"net/http"
	"time"
)

// TokenRequest asks for a token for one driver or rider, or for a monitor, which
// reads /metrics and nothing else.
type TokenRequest struct {
	Role    string `json:"role" enum:"driver,rider,monitor"`
	Subject string `json:"subject,omitempty" minLength:"1" maxLength:"128" doc:"The driver's or rider's id. A monitor needs none."`
	TTLS    int    `json:"ttl_s,omitempty" minimum:"1" maximum:"86400" doc:"How many seconds it lasts. The default is 3600."`
}

// Token is what an app sends as its bearer token.
type Token struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// IssueToken lets a backend give an app a token without holding the cluster's secret.
func (c *Client) IssueToken(ctx context.Context, req TokenRequest) (Token, error) {
	return send[Token](ctx, c, request{method: http.MethodPost, path: "/v1/tokens"}, req)
}

// Revocation names the holder of some tokens.
type Revocation struct {
	Role    string `json:"role" enum:"driver,rider,backend,monitor,dispatcher,operator" doc:"Only an operator can revoke an operator's or a dispatcher's."`
	Subject string `json:"subject,omitempty" maxLength:"128" doc:"The driver's or rider's id, or the name in the tokens. Left out, it means the tokens with no name."`
}

// Revoked is the answer to a [Revocation].
type Revoked struct {
	Role    string    `json:"role"`
	Subject string    `json:"subject"`
	Before  time.Time `json:"revoked_before" doc:"Tokens issued before this time answer 401."`
}

// RevokeTokens refuses the holder's tokens that have been issued so far. It takes a
// second or two, and one that is issued afterwards works.
func (c *Client) RevokeTokens(ctx context.Context, r Revocation) (Revoked, error) {
	return send[Revoked](ctx, c, request{method: http.MethodPost, path: "/v1/tokens/revoke"}, r)
}
