package clustertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestDeliveryGoesOnInOrderPastADeadEndpointABadEventAndEveryLeader(t *testing.T) {
	c := testnode.Start(t, 3, func(_ int, config *node.Config) { config.WebhookAllow = []string{"127.0.0.1"} })
	api := c.Client()
	cancelTrips(t, api, 3, 3) // before the registration, so not wanted
	dead, cancels := register(t, api, always(http.StatusTemporaryRedirect)), register(t, api, always(http.StatusNoContent), "trip.cancelled")
	var bad string
	picky := register(t, api, func(e client.Event) int {
		if bad == "" {
			bad = e.ID
		}
		if e.ID == bad {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	trips := cancelTrips(t, api, 1, 1)
	picky.await("a refusal", func(w client.Webhook) bool { return w.Delivery.LastError != nil })
	trips = append(trips, cancelTrips(t, api, 12, 4)...)
	picky.wantEvents(picky.drain(2), trips[1:]...)
	behind := dead.await("an error", func(w client.Webhook) bool { return w.Delivery.LastError != nil })
	if d := behind.Delivery; d.Pending != 26 || d.LagS <= 0 || d.LastDeliveredAt != nil || !strings.Contains(d.LastError.Detail, "redirects") || behind.Secret != "" {
		t.Errorf("the dead endpoint shows %+v, %+v", behind, d)
	}

	picky.patch(client.WebhookPatch{Paused: new(true)}) // which stores the cursor, with the events that are owed
	for i := range 3 {
		c.Stop(i)
		trips = append(trips, cancelTrips(t, c.Client((i+1)%3), 4, 4)...)
		c.Restart(i)
		c.AwaitHealthy()
	}
	for _, r := range []*receiver{cancels, picky, dead} {
		r.api = c.Client()
		r.answer(always(http.StatusOK))
	}
	cancels.wantEvents(cancels.drain(0), trips...)
	picky.patch(client.WebhookPatch{Paused: new(false)})
	picky.wantEvents(picky.drain(0), slices.Concat(trips[:1], trips[13:])...)
	dead.patch(client.WebhookPatch{Types: &[]string{"trip.*"}})
	dead.wantEvents(dead.drain(0), trips...)
}

func TestAWebhookThroughItsLife(t *testing.T) {
	c := testnode.Start(t, 1)
	ctx, api := t.Context(), c.Client()
	early := cancelTrips(t, api, 2, 2)
	r := register(t, api, always(http.StatusOK))
	replay := func(replay client.WebhookReplay) { testkit.Must(api.ReplayWebhook(ctx, r.ID, replay))(t) }

	// A replay reaches back before the registration.
	trips := cancelTrips(t, api, 2, 2)
	r.wantEvents(r.drain(0), trips...)
	replay(client.WebhookReplay{Since: time.Unix(0, 0)})
	r.wantEvents(r.drain(0), append(early, trips...)...)

	// 410 pauses it. A replay from a later time keeps what is pending, unless it is told to skip.
	r.answer(always(http.StatusGone))
	cancelTrips(t, api, 1, 1)
	r.await("a pause", func(w client.Webhook) bool { return w.Paused && w.PausedBy == "gone" })
	r.drain(2) // until the stopped streams have stored their cursors, a replay would keep more
	soon := time.Now().Add(time.Second)
	replay(client.WebhookReplay{Since: soon})
	r.drain(2)
	replay(client.WebhookReplay{Since: soon, Skip: true})
	r.answer(always(http.StatusOK))
	r.patch(client.WebhookPatch{Paused: new(false)})
	r.wantEvents(r.drain(0))

	// The old secret signs too, unless there is no overlap.
	for _, overlap := range []*float64{nil, new(0.0)} {
		old := r.Secret
		r.Secret = testkit.Must(api.RotateWebhookSecret(ctx, r.ID, client.WebhookRotation{OverlapS: overlap}))(t).Secret
		trips = cancelTrips(t, api, 1, 1)
		taken := r.drain(0)
		if r.wantEvents(taken, trips...); taken[0].signedBy(t, old) != (overlap == nil) {
			t.Errorf("with an overlap of %v, the signature is %s", overlap, taken[0].header.Get("webhook-signature"))
		}
	}

	// A restored webhook has its place, and sends nothing until it has a secret.
	r.patch(client.WebhookPatch{Paused: new(true)})
	trips = cancelTrips(t, api, 2, 2)
	stream := testkit.Must(api.Backup(ctx))(t)
	defer stream.Close()
	file := testkit.Must(io.ReadAll(stream))(t)
	c.Stop(0)
	c = testnode.Start(t, 1)
	api = c.Client()
	testkit.Must(api.Restore(ctx, bytes.NewReader(file), int64(len(file))))(t)
	r.api = api
	r.await("the restore", func(w client.Webhook) bool { return w.PausedBy == "restored" && w.Delivery.Pending == 4 })
	if code := codeOf(api.PatchWebhook(ctx, r.ID, client.WebhookPatch{Paused: new(false)})); code != "webhook_has_no_secret" {
		t.Errorf("resuming gives %q", code)
	}
	testkit.Must(api.RotateWebhookSecret(ctx, r.ID, client.WebhookRotation{Secret: r.Secret}))(t)
	r.patch(client.WebhookPatch{Paused: new(false)})
	r.wantEvents(r.drain(0), trips...)

	// Events that expire are counted, whether or not they were being tried.
	r.answer(always(http.StatusServiceUnavailable))
	paused := register(t, api, always(http.StatusOK))
	paused.patch(client.WebhookPatch{Paused: new(true)})
	cancelTrips(t, api, 2, 2)
	c.Configure(client.SettingsPatch{EventRetentionS: new(1.0)})
	for _, r := range []*receiver{r, paused} {
		r.await("the loss to show", func(w client.Webhook) bool { return w.Delivery.Missed == 4 && w.Delivery.Pending == 0 })
	}
	c.Configure(client.SettingsPatch{EventRetentionS: new(600.0)})
	r.answer(always(http.StatusOK))
	r.patch(client.WebhookPatch{Types: &[]string{"*"}})
	trips = cancelTrips(t, api, 1, 1)
	r.wantEvents(r.drain(0), trips...)
	testkit.Await(t, "the metric", func() bool {
		reply, err := http.Get(c.URLs()[0] + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return bytes.Contains(testkit.Must(io.ReadAll(reply.Body))(t), fmt.Appendf(nil, "hailring_webhook_events_missed{webhook=%q} 4\n", r.ID))
	})
	replay(client.WebhookReplay{Since: time.Now()})
	r.await("the count to start again", func(w client.Webhook) bool { return w.Delivery.Missed == 0 })

	if err := api.DeleteWebhook(ctx, r.ID); err != nil || codeOf(api.Webhook(ctx, r.ID)) != "webhook_not_found" {
		t.Errorf("deleting: %v", err)
	}
}

// The node has a fake resolver and dialer, so that nothing here can reach a socket.
func TestRegistrationIsCheckedAndSoIsEachConnection(t *testing.T) {
	var answer atomic.Value
	answer.Store("93.184.216.34")
	api := testnode.Start(t, 1, func(_ int, config *node.Config) {
		config.Env.Resolve = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(answer.Load().(string))}, nil
		}
		config.Env.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("dialled %s", address)
			return nil, errors.New("not dialled")
		}
	}).Client()
	ctx := t.Context()
	request := client.WebhookRequest{URL: "https://name.example/", IdempotencyKey: "once"}
	first, again := testkit.Must(api.CreateWebhook(ctx, request))(t), testkit.Must(api.CreateWebhook(ctx, request))(t)
	if first.ID != again.ID || first.Secret != again.Secret || !strings.HasPrefix(first.Secret, "whsec_") {
		t.Errorf("got %+v, and then %+v", first, again)
	}
	testkit.Must(api.RotateWebhookSecret(ctx, first.ID, client.WebhookRotation{}))(t)
	const other = "https://other.example/"
	for i, c := range []struct{ got, want string }{
		{codeOf(api.CreateWebhook(ctx, request)), "secret_replaced"},
		{codeOf(api.CreateWebhook(ctx, client.WebhookRequest{URL: request.URL})), "webhook_exists"},
		{codeOf(api.CreateWebhook(ctx, client.WebhookRequest{URL: "http://10.0.0.1/"})), "address_not_allowed"},
		{codeOf(api.PatchWebhook(ctx, first.ID, client.WebhookPatch{URL: new("http://[fe80::1]/")})), "address_not_allowed"},
		{codeOf(api.CreateWebhook(ctx, client.WebhookRequest{URL: other, Types: []string{"trip.complete"}})), "invalid_field"},
		{codeOf(api.CreateWebhook(ctx, client.WebhookRequest{URL: other, Secret: "whsec_c2hvcnQ="})), "invalid_field"},
		{codeOf(api.ReplayWebhook(ctx, first.ID, client.WebhookReplay{Since: time.Now().Add(time.Hour)})), "invalid_field"},
		{codeOf(api.PatchWebhook(ctx, "none", client.WebhookPatch{})), "webhook_not_found"},
	} {
		if c.got != c.want {
			t.Errorf("case %d gives %q, want %q", i, c.got, c.want)
		}
	}
	if list := testkit.Must(api.Webhooks(ctx))(t).Webhooks; len(list) != 1 || list[0].URL != request.URL || list[0].Secret != "" {
		t.Errorf("the list is %+v", list)
	}
	for i := 1; i <= catalog.MaxWebhooks; i++ {
		code := codeOf(api.CreateWebhook(ctx, client.WebhookRequest{URL: fmt.Sprint(other, i)}))
		if (code == "too_many_webhooks") != (i == catalog.MaxWebhooks) {
			t.Errorf("webhook %d gives %q", i+1, code)
		}
	}

	answer.Store("10.0.0.1")
	cancelTrips(t, api, 1, 1)
	(&receiver{Webhook: first, t: t, api: api}).await("the refusal", func(w client.Webhook) bool {
		return w.Delivery.LastError != nil && strings.Contains(w.Delivery.LastError.Detail, "10.0.0.1 is not a public address")
	})
}
