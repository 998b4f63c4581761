package payment

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/dialer"
)

const (
	requestTimeout = 30 * time.Second
	// keyLife is how long an idempotency key is trusted. Stripe keeps one for 24
	// hours; the rest is left for clocks that differ.
	keyLife = 12 * time.Hour
	// keyField is the metadata by which an attempt is found when its key cannot tell.
	keyField = "hailring_transfer"
	// codeMovedBefore is the failure of a transfer that a backed-up cluster made for another amount.
	codeMovedBefore = "moved_before_restore"
	// codePaidBefore is the failure of a charge that a backed-up cluster marked as paid another way.
	codePaidBefore = "paid_before_restore"
	codeTooSmall   = string(stripe.ErrorCodeAmountTooSmall)
)

// Stripe is the account that riders pay into.
type Stripe struct{ api *stripe.Client }

// NewStripe checks a key and an address, and contacts nobody. An empty address
// is Stripe's own. With no key the result is nil, which takes no cards.
// A nil dial is the real network.
func NewStripe(key, address string, dial dialer.Func) (*Stripe, error) {
	switch key = strings.TrimSpace(key); {
	case key == "" && address == "":
		return nil, nil
	case key == "":
		return nil, errors.New("--stripe-url needs --stripe-key")
	case !strings.HasPrefix(key, "sk_") && !strings.HasPrefix(key, "rk_"):
		return nil, errors.New("--stripe-key must be a secret or restricted key, which starts with sk_ or rk_")
	}
	address = cmp.Or(address, stripe.APIURL)
	if !keepsSecrets(address) {
		return nil, fmt.Errorf("--stripe-url must start with https://, or with http:// for a loopback address, and is %q", address)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxInFlight
	if dial != nil {
		transport.DialContext = dial
	}
	return &Stripe{api: stripe.NewClient(key, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &address, HTTPClient: &http.Client{Transport: transport, Timeout: requestTimeout},
		// The library's own retries sleep through a loss of leadership, and skip rate limits.
		MaxNetworkRetries: new(int64(0)),
		EnableTelemetry:   new(false), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))}, nil
}

func keepsSecrets(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}

// retryable reports whether the same request may yet succeed. A wrong API key is no fault of the rider's.
func retryable(e *stripe.Error) bool {
	switch e.HTTPStatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict, http.StatusFailedDependency, http.StatusTooManyRequests:
		return true
	}
	return testKeyForLiveData(e) || e.LastResponse != nil && e.LastResponse.Header.Get("Stripe-Should-Retry") == "true"
}

// testKeyForLiveData reports whether the key cannot see money that may have moved.
// Only the text tells. The other way round, no real money can have.
func testKeyForLiveData(e *stripe.Error) bool {
	return e.Code == stripe.ErrorCodeResourceMissing && strings.Contains(e.Msg, "exists in live mode")
}

func missing(err error) bool {
	e, ok := errors.AsType[*stripe.Error](err)
	return ok && e.Code == stripe.ErrorCodeResourceMissing && !testKeyForLiveData(e)
}

func failure(reference string, e *stripe.Error) dispatch.Outcome {
	return dispatch.Outcome{
		Status: dispatch.TransferFailed, Reference: reference,
		Code: cmp.Or(string(e.DeclineCode), string(e.Code), string(e.Type)), Detail: fmt.Sprintf("%.500s", e.Msg),
	}
}

// describe is for the log. Stripe's own text may quote the API key, or hold a client secret.
func describe(err error) string {
	e, ok := errors.AsType[*stripe.Error](err)
	switch {
	case !ok:
		return fmt.Sprintf("%.300s", err)
	case e.HTTPStatusCode == http.StatusUnauthorized || e.HTTPStatusCode == http.StatusForbidden:
		return fmt.Sprintf("Stripe answered %d: --stripe-key is wrong, or lacks a permission", e.HTTPStatusCode)
	case testKeyForLiveData(e):
		return "--stripe-key is for test mode, and the card is in live mode"
	}
	return fmt.Sprintf("Stripe answered %d %s %s", e.HTTPStatusCode, cmp.Or(string(e.Code), string(e.Type)), e.RequestID)
}
