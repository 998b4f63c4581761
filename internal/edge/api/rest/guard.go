package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/problem"
)

// Roles lists who may call a route. Where it includes drivers or riders,
// the handler must check ownership.
type Roles []auth.Role

// The usual sets of roles. A route with none serves operators only, and fails the tests.
// A dispatcher acts for riders who phone, and so has their routes.
var (
	Operators      = Roles{auth.Operator}
	Backends       = Roles{auth.Operator, auth.Backend}
	Desk           = Roles{auth.Operator, auth.Dispatcher, auth.Backend}
	Console        = Roles{auth.Operator, auth.Dispatcher}
	Monitors       = Roles{auth.Operator, auth.Backend, auth.Monitor}
	Drivers        = Roles{auth.Operator, auth.Backend, auth.Driver}
	DeskAndDrivers = Roles{auth.Operator, auth.Dispatcher, auth.Backend, auth.Driver}
	Riders         = Roles{auth.Operator, auth.Dispatcher, auth.Backend, auth.Rider}
	Parties        = Roles{auth.Operator, auth.Dispatcher, auth.Backend, auth.Driver, auth.Rider}
	Public         = Roles{nobody}
)

// nobody is the role of a caller whose token was not asked for.
const nobody auth.Role = ""

func (r Roles) isPublic() bool { return slices.Contains(r, nobody) }

var errNoToken = problem.New(http.StatusUnauthorized, "token_required",
	"this cluster has a secret: send Authorization: Bearer TOKEN (--token on the command line), with a token from hailring token")

var errTokenExpired = problem.New(http.StatusUnauthorized, "token_expired", auth.ErrExpired.Error())

// guard decides who a request is from, and whether it may go on. It knows
// nothing of the server that read the request.
type guard struct {
	tokens   *auth.Verifier // nil with no secret
	host     string         // as in Config
	origins  Origins
	standing func(auth.Claims, string) *problem.Problem // Config.Standing
}

func newGuard(keys [][]byte, host string) guard {
	if len(keys) == 0 {
		return guard{host: host}
	}
	return guard{tokens: auth.NewVerifier(keys)}
}

// credentials are the request's headers of the same names.
type credentials struct {
	authorization, host, origin, secFetchSite string
	stream                                    bool   // the route is a WebSocket, which CORS does not cover
	route                                     string // its ID
}

// token is the bearer token, or "".
func (c credentials) token() string {
	if scheme, text, _ := strings.Cut(c.authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(text)
	}
	return ""
}

// recheck is authorize for a token that it has let in before.
func (g guard) recheck(token auth.Claims, route string, now time.Time) *problem.Problem {
	switch {
	case g.tokens == nil:
	case now.Unix() >= token.ExpiresAt:
		return errTokenExpired
	case g.standing != nil:
		return g.standing(token, route)
	}
	return nil
}

// authorize allocates nothing for a request that it lets in with a known token. With
// no secret, every program on the machine is an operator.
func (g guard) authorize(allow Roles, c credentials, now time.Time) (auth.Claims, *problem.Problem) {
	if g.tokens == nil {
		return auth.Claims{Caller: auth.Caller{Role: auth.Operator}}, checkOrigin(c, g.host, allow.isPublic() || g.origins.allow(c.origin))
	}
	if allow.isPublic() {
		return auth.Claims{}, nil
	}
	if c.stream && c.origin != "" && !sameOrigin(c.origin, c.host) && !g.origins.allow(c.origin) {
		return auth.Claims{}, errStreamOrigin
	}
	text := c.token()
	if text == "" {
		return auth.Claims{}, errNoToken
	}
	token, err := g.tokens.Verify(text, now)
	if err == nil && g.standing != nil {
		if refusal := g.standing(token, c.route); refusal != nil {
			return token, refusal
		}
	}
	switch {
	case errors.Is(err, auth.ErrExpired):
		return token, errTokenExpired
	case err != nil:
		return token, problem.New(http.StatusUnauthorized, "token_invalid", err.Error())
	case token.Role != auth.Operator && !slices.Contains(allow, token.Role):
		return token, problem.Forbidden("a %s's token cannot use this route", token.Role)
	}
	return token, nil
}

type tokenKey struct{}

// Caller gives the caller that the guard authorized.
func Caller(ctx context.Context) auth.Caller { return Token(ctx).Caller }

// Token is Caller with the token's times.
func Token(ctx context.Context) auth.Claims {
	token, _ := ctx.Value(tokenKey{}).(auth.Claims)
	return token
}

var errCrossOrigin = problem.New(http.StatusForbidden, "cross_origin",
	"a node with no secret takes no request from a web page of another origin; list the origin in --cors-origins")

// checkOrigin keeps web pages from driving a node that has no secret through a
// browser on its machine. ownHost is the host that the node was told to listen on.
func checkOrigin(c credentials, ownHost string, open bool) *problem.Problem {
	// A site that points its own name at 127.0.0.1 is same-origin to the browser.
	if name := (&url.URL{Host: c.host}).Hostname(); !isLoopbackName(name) && !strings.EqualFold(name, ownHost) {
		return problem.New(http.StatusForbidden, "unknown_host", fmt.Sprintf(
			"a node with no secret answers to localhost and loopback addresses, not to %.100q; to use another name, start it with --secret-file", name))
	}
	switch {
	case open: // the origin is listed, or the route is public: it changes nothing, and the other page cannot read the reply
		return nil
	case c.origin != "" && !sameOrigin(c.origin, c.host),
		c.secFetchSite != "" && c.secFetchSite != "same-origin" && c.secFetchSite != "none":
		return errCrossOrigin
	}
	return nil
}

func sameOrigin(origin, host string) bool {
	_, originHost, _ := strings.Cut(origin, "://")
	return strings.EqualFold(originHost, host)
}

// isLoopbackName asks no resolver, since the answer would be the site's to give.
// No browser leaves the name out.
func isLoopbackName(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	ip, err := netip.ParseAddr(name)
	return err == nil && ip.IsLoopback()
}
