package load

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	requestTimeout  = 6 * time.Second // a working node answers within 5 s
	retryAfterError = time.Second
)

// nodes spreads requests over a cluster. It is not package client because
// net/http would cost the generator more CPU than a heartbeat costs a node.
type nodes struct {
	http     fasthttp.Client
	urls     []string
	token    string
	noResend bool
	// retryAt holds, in Unix nanoseconds, when to try a failed node again.
	retryAt []atomic.Int64
}

func newNodes(urls []string, token string) (*nodes, error) {
	if len(urls) == 0 {
		return nil, errors.New("no node URL was given")
	}
	n := &nodes{token: strings.TrimSpace(token), retryAt: make([]atomic.Int64, len(urls))}
	n.http.MaxConnsPerHost = 3 * maxConnections
	n.http.NoDefaultUserAgentHeader = true
	for _, url := range urls {
		if url = strings.TrimSpace(url); !strings.Contains(url, "://") {
			url = "http://" + url
		}
		n.urls = append(n.urls, strings.TrimRight(url, "/"))
	}
	return n, nil
}

// connection is what one sender reuses from request to request.
type connection struct {
	*nodes
	request  fasthttp.Request
	response fasthttp.Response
	url      []byte
	node     int // the last one asked
}

func (n *nodes) connect() *connection {
	c := &connection{nodes: n}
	if n.token != "" {
		c.request.Header.Set("Authorization", "Bearer "+n.token)
	}
	return c
}

// refusal is a reply that is not a success.
type refusal struct {
	url, body string
	status    int
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%s answered %d: %.200q", r.url, r.status, r.body)
}

// send tries each node once, in round-robin order from the sequence number, as a
// real client would. The body is valid until the next send.
func (c *connection) send(sequence int, path []byte, into *Stats) (body []byte, err error) {
	for i := range c.urls {
		node := (sequence + i) % len(c.urls)
		isLastCandidate := i == len(c.urls)-1 && err == nil
		if !isLastCandidate && time.Now().UnixNano() < c.retryAt[node].Load() {
			continue
		}
		if err != nil {
			into.Retries++
		}
		c.node = node
		c.url = append(append(c.url[:0], c.urls[node]...), path...)
		c.request.SetRequestURIBytes(c.url)
		if err = c.http.DoTimeout(&c.request, &c.response, requestTimeout); err != nil {
			c.retryAt[node].Store(time.Now().Add(retryAfterError).UnixNano())
			err = fmt.Errorf("%s: %w", c.urls[node], err)
			continue
		}
		status := c.response.StatusCode()
		if status < fasthttp.StatusMultipleChoices {
			return c.response.Body(), nil
		}
		err = &refusal{c.urls[node], string(c.response.Body()), status}
		if c.noResend || status != fasthttp.StatusServiceUnavailable && status != fasthttp.StatusTooManyRequests {
			break
		}
	}
	return nil, err
}
