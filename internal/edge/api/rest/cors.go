package rest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/hailring/hailring/internal/edge/express"
)

const (
	exposedHeaders = "Allow, Content-Disposition, Etag, Location, Retry-After, Www-Authenticate, X-Request-Id"
	// preflightAgeS is the longest that Chromium keeps an answer.
	preflightAgeS = 7200
)

// Origins are those of the web pages that may call the API, as browsers write them.
type Origins []string

// ParseOrigins reads the values of --cors-origins.
func ParseOrigins(texts []string) (origins Origins, err error) {
	for _, text := range texts {
		origin := strings.TrimSuffix(strings.ToLower(text), "/")
		u, err := url.Parse(origin)
		if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.ContainsFunc(origin, func(r rune) bool { return r == '*' || r > '~' }) {
			return nil, fmt.Errorf("--cors-origins takes origins such as https://app.example.com, in ASCII and with no path or wildcard, not %q", text)
		}
		if usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]; usual != "" {
			origin = strings.TrimSuffix(origin, usual)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

func (o Origins) allow(origin string) bool { return slices.Contains(o, origin) }

// around answers preflights, which carry no token, and marks every other reply, errors too.
// It allows no cookies, since the API reads none.
func (o Origins) around(next http.HandlerFunc) http.Handler {
	if len(o) == 0 {
		return next
	}
	return cors.New(cors.Options{
		AllowOriginFunc: o.allow,
		AllowedMethods:  []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		AllowedHeaders:  []string{"*"}, ExposedHeaders: strings.Split(exposedHeaders, ", "), MaxAge: preflightAgeS,
	}).Handler(next)
}

// mark adds to an express reply what around would.
func (o Origins) mark(reply *express.Reply, origin string) {
	if len(o) > 0 {
		reply.AddHeader("Vary", "Origin")
	}
	if o.allow(origin) {
		reply.AddHeader("Access-Control-Allow-Origin", origin)
		reply.AddHeader("Access-Control-Expose-Headers", exposedHeaders)
	}
}
