package client

import (
	"bytes"
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"
)

const (
	firstBackOff  = 50 * time.Millisecond
	maxBackOff    = 2 * time.Second
	maxReplyBytes = 256 << 20
)

// request is the same on every attempt.
type request struct {
	method         string
	path           string
	query          url.Values
	body           []byte
	idempotencyKey string
	ifMatch        string
	heartbeatOf    string // a driver's id
	// wait is how much longer than usual the server may rightly take.
	wait time.Duration
}

// send encodes a body and makes the call.
func send[Reply, Body any](ctx context.Context, c *Client, req request, body Body) (reply Reply, err error) {
	if req.body, err = json.Marshal(body); err != nil {
		return reply, fmt.Errorf("%s %s: %w", req.method, req.path, err)
	}
	return call[Reply](ctx, c, req)
}

// call gets an answer from some node, and decodes it.
func call[Reply any](ctx context.Context, c *Client, req request) (reply Reply, err error) {
	data, err := c.retry(ctx, req)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("%s %s: the reply is not Hailring's JSON: %w", req.method, req.path, err)
	}
	return reply, nil
}

// retry gets the body of some node's answer.
func (c *Client) retry(ctx context.Context, req request) (data []byte, err error) {
	err = c.atAnyNode(ctx, req.wait, c.nodes.homeOf(req), func(ctx context.Context, n *node) (err error) {
		data, err = c.exchange(ctx, n.url, req)
		return err
	})
	return data, err
}

// atAnyNode goes round the nodes, pausing only once all of them have failed.
func (c *Client) atAnyNode(ctx context.Context, wait time.Duration, preferred int, ask func(context.Context, *node) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout+wait)
	defer cancel()

	var last error
	tried := make([]bool, len(c.nodes.nodes))
	for backOff := firstBackOff; ; backOff = min(2*backOff, maxBackOff) {
		pause, untrusted := backOff, 0
		clear(tried)
		for range tried {
			i := c.nodes.pick(tried, preferred)
			tried[i] = true
			err := c.attempt(ctx, &c.nodes.nodes[i], wait, ask)
			if !worthRetrying(err) || c.config.SingleAttempt {
				return err
			}
			if ctx.Err() != nil {
				return gaveUp(ctx, last, err)
			}
			if problem, ok := errors.AsType[*Problem](err); ok {
				pause = max(pause, problem.RetryAfter)
			}
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				untrusted++
			}
			last = err
		}
		if untrusted == len(tried) { // no wait would mend that
			return last
		}
		if sleep(ctx, pause+rand.N(pause/2)); ctx.Err() != nil {
			return gaveUp(ctx, last, ctx.Err())
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// gaveUp keeps the last real failure, which says more than "deadline exceeded".
func gaveUp(ctx context.Context, last, interrupted error) error {
	if last = cmp.Or(last, interrupted); errors.Is(last, ctx.Err()) {
		return last
	}
	return fmt.Errorf("%w (gave up: %w)", last, ctx.Err())
}

func worthRetrying(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Temporary()
	}
	return err != nil
}

// attempt asks one node, and notes how it did.
func (c *Client) attempt(ctx context.Context, n *node, wait time.Duration, ask func(context.Context, *node) error) error {
	attemptCtx, cancel := context.WithTimeout(ctx, c.config.AttemptTimeout+wait)
	defer cancel()
	err := ask(attemptCtx, n)
	switch {
	case !worthRetrying(err):
		n.answered()
	case !errors.Is(ctx.Err(), context.Canceled):
		// A caller's deadline counts too: if it is shorter than an attempt,
		// nothing else would ever mark a frozen node.
		n.failed()
	}
	return err
}

func (c *Client) exchange(ctx context.Context, base string, req request) ([]byte, error) {
	target := base + req.path
	if len(req.query) > 0 {
		target += "?" + req.query.Encode()
	}
	r, err := http.NewRequestWithContext(ctx, req.method, target, bytes.NewReader(req.body))
	if err != nil {
		return nil, err
	}
	if c.config.SingleAttempt {
		r.GetBody = nil // or net/http would itself resend a write on a broken connection
	}
	if req.body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	if req.idempotencyKey != "" {
		r.Header.Set("Idempotency-Key", req.idempotencyKey)
	}
	if req.ifMatch != "" {
		r.Header.Set("If-Match", req.ifMatch)
	}
	if c.config.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.config.Token)
	}

	response, err := c.config.HTTPClient.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, fmt.Errorf("%s %s: reading the reply: %w", req.method, base+req.path, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, problemFrom(response, data)
	}
	if req.heartbeatOf != "" {
		c.nodes.learnHome(req.heartbeatOf, base, response.Header.Get(ForwardedHeader))
	}
	return data, nil
}

// sendOnce is send for a write that must take effect once, however often it is
// retried. An empty key is replaced by a random one.
func sendOnce[Reply, Body any](ctx context.Context, c *Client, method, path, key string, body Body) (reply Reply, err error) {
	return sendKeyed[Reply](ctx, c, request{method: method, path: path, idempotencyKey: key}, body)
}

func sendKeyed[Reply, Body any](ctx context.Context, c *Client, req request, body Body) (reply Reply, err error) {
	if req.idempotencyKey == "" {
		req.idempotencyKey = cryptorand.Text()
	}
	if hasControl(req.idempotencyKey) {
		return reply, fmt.Errorf("the idempotency key %q holds a control character", req.idempotencyKey)
	}
	return send[Reply](ctx, c, req, body)
}
