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
