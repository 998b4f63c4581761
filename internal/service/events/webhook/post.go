package webhook

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	// requestTimeout is the least that the spec advises.
	requestTimeout = 15 * time.Second
	maxReplyBytes  = 64 << 10
)

// refusal is any outcome but a 2xx.
type refusal struct {
	status     int // 0 if there was no reply
	detail     string
	retryAfter time.Duration
}

// ofEndpoint reports whether any other event would have fared the same.
func (r *refusal) ofEndpoint() bool {
	return r.status == 0 || r.status == http.StatusTooManyRequests || r.status >= http.StatusBadGateway
}

// post makes one attempt, and gives nil for a success. No part of the reply's body is kept.
func post(ctx context.Context, transport http.RoundTripper, to catalog.Webhook, eventID string, body []byte, now time.Time) *refusal {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err == nil {
		request.Header, err = sign(to.Secret, eventID, body, now)
	}
	if err != nil {
		return &refusal{detail: err.Error()}
	}
	reply, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return &refusal{detail: "the endpoint did not answer in time"}
	} else if err != nil {
		return &refusal{detail: err.Error()}
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, maxReplyBytes) // only to keep the connection
	if reply.StatusCode/100 == 2 {
		return nil
	}
	r := &refusal{status: reply.StatusCode, detail: fmt.Sprint("the endpoint answered ", reply.StatusCode, " ", http.StatusText(reply.StatusCode))}
	if r.status/100 == 3 {
		r.detail += ", and redirects are not followed"
	}
	if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 32); err == nil {
		r.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(reply.Header.Get("Retry-After")); err == nil {
		r.retryAfter = at.Sub(now)
	}
	return r
}

func sign(secret catalog.WebhookSecret, eventID string, body []byte, now time.Time) (http.Header, error) {
	// The spec forbids dots here, since they separate the parts that are signed.
	id := fmt.Sprintf("msg_%.16x", sha256.Sum256([]byte(eventID)))
	keys := [][]byte{secret.Key}
	if secret.Old != nil && now.UnixMilli() < secret.OldUntil {
		keys = append(keys, secret.Old)
	}
	signatures := make([]string, len(keys))
	for i, key := range keys {
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return nil, err
		}
	}
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Hailring"}}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	header["Idempotency-Key"] = nil // unsent, it lets net/http retry on a kept connection that the endpoint has just closed
	return header, nil
}
