package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
)

// rule lists the roles that may call a route. Where it admits drivers or riders,
// the handler holds them to what is their own (own.go).
type rule []auth.Role

// The rules. A route with none serves operators only, and fails the tests.
var (
	operators = rule{auth.Operator}
	staff     = rule{auth.Operator, auth.Backend}
	monitors  = rule{auth.Operator, auth.Backend, auth.Monitor}
	drivers   = rule{auth.Operator, auth.Backend, auth.Driver}
	riders    = rule{auth.Operator, auth.Backend, auth.Rider}
	parties   = rule{auth.Operator, auth.Backend, auth.Driver, auth.Rider}
	public    = rule{nobody}
)

// nobody is the role of a caller whose token was not asked for.
const nobody auth.Role = ""

func (r rule) isPublic() bool { return slices.Contains(r, nobody) }

var errNoToken = newProblem(http.StatusUnauthorized, "token_required",
	"this cluster has a secret: send Authorization: Bearer TOKEN (--token on the command line), with a token from hailring token")

// guard decides who a request is from, and whether it may go on. It knows
// nothing of the server that read the request.
type guard struct {
	tokens *auth.Verifier // nil with no secret
	host   string         // as in Config
}

func newGuard(keys [][]byte, host string) guard {
	if len(keys) == 0 {
		return guard{host: host}
	}
	return guard{tokens: auth.NewVerifier(keys)}
}

// credentials are the request's headers of the same names.
type credentials struct{ authorization, host, origin, secFetchSite string }

// admit allocates nothing for a request that it lets in with a known token. With
// no secret, every program on the machine is an operator.
func (g guard) admit(allow rule, c credentials, now time.Time) (auth.Caller, *problem) {
	if g.tokens == nil {
		return auth.Caller{Role: auth.Operator}, checkOrigin(c, g.host, allow.isPublic())
	}
	if allow.isPublic() {
		return auth.Caller{}, nil
	}
	scheme, text, _ := strings.Cut(c.authorization, " ")
	if text = strings.TrimSpace(text); text == "" || !strings.EqualFold(scheme, "Bearer") {
		return auth.Caller{}, errNoToken
	}
	caller, err := g.tokens.Verify(text, now)
	switch {
	case errors.Is(err, auth.ErrExpired):
		return caller, newProblem(http.StatusUnauthorized, "token_expired", err.Error())
	case err != nil:
		return caller, newProblem(http.StatusUnauthorized, "token_invalid", err.Error())
	case caller.Role != auth.Operator && !slices.Contains(allow, caller.Role):
		return caller, forbidden("a %s's token cannot use this route", caller.Role)
	}
	return caller, nil
}

func forbidden(format string, args ...any) *problem {
	return newProblem(http.StatusForbidden, "forbidden", fmt.Sprintf(format, args...))
}

type callerKey struct{}

// callerOf gives the caller that the guard admitted.
func callerOf(ctx context.Context) auth.Caller {
	caller, _ := ctx.Value(callerKey{}).(auth.Caller)
	return caller
}
