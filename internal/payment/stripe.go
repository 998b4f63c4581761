package payment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v85"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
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
)

// Stripe is the account that riders pay into.
type Stripe struct{ api *stripe.Client }

// NewStripe checks a key and an address, and contacts nobody. An empty address
// is Stripe's own. With no key the result is nil, which takes no cards.
func NewStripe(key, address string) (*Stripe, error) {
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

// attempt is one try at one of a trip's transfers.
type attempt struct {
	dispatch.Transfer
	tripID, currency string
	index            int
	tripCreatedAt    int64
	// restored says that the trip came from a backup. The cluster that was backed up
	// may have made the same transfer since, under a key that Stripe has forgotten.
	restored bool
}

// key is made of replicated state alone, so every leader makes the same.
func (a attempt) key() string { return fmt.Sprintf("hailring-%s-%d-%d", a.tripID, a.index, a.Attempt) }

func (a attempt) metadata() map[string]string {
	return map[string]string{"trip_id": a.tripID, "kind": string(a.Cause), keyField: a.key()}
}

// amount is in Stripe's units, which give two currencies decimals that they do not have.
func (a attempt) amount() int64 {
	if a.currency == "ISK" || a.currency == "UGX" {
		return a.Amount * 100
	}
	return a.Amount
}

func (a attempt) made(metadata map[string]string) bool { return metadata[keyField] == a.key() }

// judge fails what was found if it moved another amount, as when the trip ended
// differently after a backup. With the reference, a retry accepts it and makes no other.
func (a attempt) judge(found dispatch.Outcome, amount int64) dispatch.Outcome {
	if amount == a.amount() || found.Status == dispatch.TransferFailed {
		return found
	}
	return dispatch.Outcome{
		Status: dispatch.TransferFailed, Reference: found.Reference, Code: codeMovedBefore,
		Detail: fmt.Sprintf("%s was made for %d after the backup was taken; settle the difference at Stripe", found.Reference, amount),
	}
}

// operation is what charges and refunds have in common.
type operation interface {
	create(ctx context.Context, a attempt) (dispatch.Outcome, error)
	read(ctx context.Context, reference string) (dispatch.Outcome, error)
	// find gives the zero Outcome if Stripe has no record of the attempt.
	find(ctx context.Context, a attempt) (dispatch.Outcome, error)
}

// advance takes an attempt as far as Stripe allows now. An error leaves it in
// doubt, and calling again is always safe.
func (s *Stripe) advance(ctx context.Context, a attempt) (dispatch.Outcome, error) {
	var op operation = charges{s.api}
	if a.Cause == fare.ForRefund {
		op = refunds{s.api}
	}
	if a.Reference != "" {
		return op.read(ctx, a.Reference)
	}
	if a.restored || time.Since(time.UnixMilli(a.Since)) > keyLife {
		if found, err := op.find(ctx, a); found.Status != "" || err != nil && !missing(err) {
			return found, err
		}
	}

	outcome, err := op.create(ctx, a)
	refusal, answered := errors.AsType[*stripe.Error](err)
	switch {
	case !answered || passing(refusal):
		return outcome, err
	case refusal.Type == stripe.ErrorTypeCard && refusal.PaymentIntent != nil:
		return failure(refusal.PaymentIntent.ID, refusal), nil
	}
	// A 500 may have moved money, and its key repeats the 500. A 400 may come
	// before the key is looked at, and so says nothing of an earlier request.
	found, findErr := op.find(ctx, a)
	switch {
	case found.Status != "" || findErr != nil && !missing(findErr):
		return found, findErr
	case refusal.HTTPStatusCode >= http.StatusInternalServerError:
		return dispatch.Outcome{}, err
	}
	return failure("", refusal), nil
}

// passing reports whether the same request may yet succeed. A wrong API key is no fault of the rider's.
func passing(e *stripe.Error) bool {
	switch e.HTTPStatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusConflict, http.StatusFailedDependency, http.StatusTooManyRequests:
		return true
	}
	return e.LastResponse != nil && e.LastResponse.Header.Get("Stripe-Should-Retry") == "true"
}

func missing(err error) bool {
	e, ok := errors.AsType[*stripe.Error](err)
	return ok && e.Code == stripe.ErrorCodeResourceMissing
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
	}
	return fmt.Sprintf("Stripe answered %d %s %s", e.HTTPStatusCode, cmp.Or(string(e.Code), string(e.Type)), e.RequestID)
}
