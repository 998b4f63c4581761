package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/test/audit"
)

// ReceiverHost is where a Testbed listens, and so what its nodes must let webhooks call.
const ReceiverHost = "127.0.0.1"

const webhookSecret = "whsec_c2VjcmV0IG9mIHRoZSBjaGFvcyByZWNlaXZlcg=="

// receiver is a webhook's endpoint at /up, and a dead one at every other path.
type receiver struct {
	server *http.Server
	url    string

	mu         sync.Mutex
	luck       *rand.Rand // nil once it no longer fails
	deliveries []audit.Delivery
}

func startReceiver(port net.Listener, seed uint64) *receiver {
	r := &receiver{url: "http://" + port.Addr().String(), luck: rand.New(rand.NewPCG(1, seed))}
	r.server = &http.Server{Handler: r}
	go func() { _ = r.server.Serve(port) }() // it ends by being closed
	return r
}

// ServeHTTP refuses one request in twenty, and fails another after taking its event.
func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	const refuse, failAfter, take = 0, 1, 2
	fate := take
	if r.luck != nil {
		fate = r.luck.IntN(20)
	}
	if err != nil || request.URL.Path != "/up" || fate == refuse {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	var event client.Event
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret) // a constant
	// The nodes' clocks may be wrong.
	signed := verifier.VerifyIgnoringTimestamp(body, request.Header) == nil && json.Unmarshal(body, &event) == nil
	r.deliveries = append(r.deliveries, audit.Delivery{EventID: event.ID, WebhookID: request.Header.Get(standardwebhooks.HeaderWebhookID), Signed: signed})
	if fate == failAfter {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (r *receiver) stopFailing() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.luck = nil
}

// addWebhooks registers a dead endpoint and a live one. That is brought up only after
// a replay, so that it is owed the whole feed, in order.
func (r *region) addWebhooks(ctx context.Context) error {
	return r.operate(func(api *client.Client) error {
		_, err := api.CreateWebhook(ctx, client.WebhookRequest{URL: r.receiver.url + "/dead"})
		if err != nil {
			return fmt.Errorf("registering a webhook: %w", err)
		}
		hook, err := api.CreateWebhook(ctx, client.WebhookRequest{URL: r.receiver.url + "/down", Secret: webhookSecret})
		if err == nil {
			_, err = api.ReplayWebhook(ctx, hook.ID, client.WebhookReplay{Since: time.Unix(1, 0)})
		}
		if err == nil {
			_, err = api.PatchWebhook(ctx, hook.ID, client.WebhookPatch{URL: new(r.receiver.url + "/up")})
		}
		if err != nil {
			return fmt.Errorf("registering a webhook: %w", err)
		}
		r.webhook, r.history.Webhook = hook.ID, hook.ID
		return nil
	})
}

// readDeliveries waits until the cluster says that nothing is pending. The audit says whether that is so.
func (r *region) readDeliveries(ctx context.Context) error {
	if r.webhook == "" {
		return nil
	}
	defer func() {
		r.receiver.mu.Lock()
		defer r.receiver.mu.Unlock()
		r.history.Deliveries = slices.Clone(r.receiver.deliveries)
	}()
	return r.operate(func(api *client.Client) error {
		for deadline := time.Now().Add(settleTimeout); ; {
			hook, err := api.Webhook(ctx, r.webhook)
			if err != nil || hook.Delivery.Pending == 0 {
				return err
			}
			if time.Now().After(deadline) || !async.Sleep(ctx, pollEvery) {
				return fmt.Errorf("the webhook still waits for %d events; its last error is %+v", hook.Delivery.Pending, hook.Delivery.LastError)
			}
		}
	})
}
