// Package client is the Go client of Hailring's HTTP API, and defines the JSON
// types that the server itself speaks.
//
// A [Client] spreads requests over the nodes it is given. When a node is down,
// frozen or overloaded, it sends the same request to another. That is safe for
// every call: writes carry an idempotency key, so they take effect once.
//
// A refusal by the server is a [*Problem]; get it with [errors.As].
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	defaultTimeout = 30 * time.Second
	// A working node answers within 5 s, if only to say 503.
	defaultAttemptTimeout = 6 * time.Second
	idleConnsPerNode      = 1024
)

// Config describes a Client. Only URLs is required.
type Config struct {
	// URLs are the nodes' base URLs, such as "http://10.0.0.1:8080". A bare
	// host:port means http.
	URLs []string
	// Token, if set, is sent as a bearer token.
	Token string
	// Timeout bounds one call with all its retries, as does the call's context.
	// The default is 30 s. A long-poll gets its wait on top.
	Timeout time.Duration
	// AttemptTimeout is how long one node may take before another is tried.
	// The default is 6 s. A long-poll gets its wait on top.
	AttemptTimeout time.Duration
	// SingleAttempt turns retries off: a call sends one request and returns
	// its outcome, whatever it is.
	SingleAttempt bool
	// HTTPClient replaces the default, which keeps 1,024 idle connections to
	// each node.
	HTTPClient *http.Client
}

// Client calls one cluster. It is safe for use by many goroutines.
type Client struct {
	config Config
	nodes  *nodePool
}

// New checks the configuration and returns a Client. It connects to nothing yet.
func New(config Config) (*Client, error) {
	if len(config.URLs) == 0 {
		return nil, errors.New("no node URL was given")
	}
	if config.Timeout < 0 || config.AttemptTimeout < 0 {
		return nil, errors.New("a timeout must not be negative")
	}
	urls := make([]string, len(config.URLs))
	for i, raw := range config.URLs {
		var err error
		if urls[i], err = baseURL(raw); err != nil {
			return nil, err
		}
	}
	config.Token = strings.TrimSpace(config.Token)
	if hasControl(config.Token) {
		return nil, errors.New("the token holds a control character")
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.AttemptTimeout = cmp.Or(config.AttemptTimeout, defaultAttemptTimeout)
	if config.HTTPClient == nil {
		config.HTTPClient = &http.Client{Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			MaxIdleConnsPerHost: idleConnsPerNode,
			IdleConnTimeout:     time.Minute,
			TLSHandshakeTimeout: config.AttemptTimeout,
		}}
	}
	return &Client{config: config, nodes: newNodePool(urls, config.AttemptTimeout)}, nil
}

// Close closes the idle connections. The Client remains usable.
func (c *Client) Close() { c.config.HTTPClient.CloseIdleConnections() }

func baseURL(raw string) (string, error) {
	text := strings.TrimSpace(raw)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(text, "?#") {
		return "", fmt.Errorf("%q is not a node URL such as http://127.0.0.1:8080", raw)
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// segment escapes an id for a path. Dots are escaped where a server or proxy
// would read them as "this directory" or "the one above".
func segment(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}

func setIfGiven(query url.Values, name, value string) {
	if value != "" {
		query.Set(name, value)
	}
}

// hasControl reports whether text cannot go in a header. No retry would mend that.
func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
