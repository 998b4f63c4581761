package api

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/state/partition"
)

const defaultOverlap = 24 * time.Hour

type createWebhookInput struct {
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did, secret and all."`
	Body client.WebhookRequest
}

type webhookInput struct {
	ID string `path:"id" doc:"The webhook's id."`
}

type deleteWebhookInput struct {
	ID  string `path:"id" doc:"The webhook's id."`
	Key string `header:"Idempotency-Key" maxLength:"255" doc:"Makes a retry answer as the first request did."`
}

type changeWebhookInput[Body any] struct {
	ID   string `path:"id" doc:"The webhook's id."`
	Key  string `header:"Idempotency-Key" maxLength:"255" doc:"Keeps a retry from taking effect again."`
	Body Body
}

// Even reading is for operators, since they say where the events go. A dispatcher sees only their health.
func (s *server) addWebhookRoutes() {
	const path, tag = "/v1/webhooks/{id}", "Events"
	add(s, rest.Route{Pattern: "POST /v1/webhooks", ID: "createWebhook", Allow: rest.Operators, Tag: tag, Status: http.StatusCreated,
		Summary: "Have events posted to a URL"}, handler.createWebhook)
	add(s, rest.Route{Pattern: "GET /v1/webhooks", ID: "listWebhooks", Allow: rest.Console, Tag: tag,
		Summary: "List the webhooks"}, handler.listWebhooks)
	add(s, rest.Route{Pattern: "GET " + path, ID: "getWebhook", Allow: rest.Operators, Tag: tag,
		Summary: "Read a webhook, with its lag and last error"}, handler.getWebhook)
	add(s, rest.Route{Pattern: "PATCH " + path, ID: "patchWebhook", Allow: rest.Operators, Tag: tag,
		Summary: "Change, pause or resume a webhook"}, handler.patchWebhook)
	add(s, rest.Route{Pattern: "POST " + path + "/secret", ID: "rotateWebhookSecret", Allow: rest.Operators, Tag: tag,
		Summary: "Replace a webhook's secret"}, handler.rotateWebhookSecret)
	add(s, rest.Route{Pattern: "POST " + path + "/replay", ID: "replayWebhook", Allow: rest.Operators, Tag: tag,
		Summary: "Send a webhook's events again, from a time on"}, handler.replayWebhook)
	addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "deleteWebhook", Allow: rest.Operators, Tag: tag, Status: http.StatusNoContent,
		Summary: "Remove a webhook"}, handler.deleteWebhook)
}

func (h handler) createWebhook(ctx context.Context, in *createWebhookInput) (*client.Webhook, error) {
	w, secret, err := h.Webhooks.Create(ctx, webhook.Registration{URL: in.Body.URL, Types: in.Body.Types, Secret: in.Body.Secret}, in.Key)
	return showWebhook(w, secret), err
}

func (h handler) listWebhooks(ctx context.Context, _ *struct{}) (*client.WebhookList, error) {
	progress, err := h.Webhooks.Progress(ctx)
	var list client.WebhookList
	for _, w := range h.Webhooks.List() {
		shown := showDelivery(w, progress[w.ID])
		if h.caller.Role != auth.Operator {
			hideAddress(shown)
		}
		list.Webhooks = append(list.Webhooks, *shown)
	}
	return &list, err
}

// hideAddress keeps only the URL's origin, since the rest may be a credential. An error may repeat it.
func hideAddress(w *client.Webhook) {
	address, _ := url.Parse(w.URL) // it was checked when it was set
	w.URL = address.Scheme + "://" + address.Host
	if w.Delivery.LastError != nil {
		w.Delivery.LastError.Detail = ""
	}
}

func (h handler) getWebhook(ctx context.Context, in *webhookInput) (*client.Webhook, error) {
	w, err := h.Webhooks.Get(in.ID)
	if err != nil {
		return nil, err
	}
	progress, err := h.Webhooks.Progress(ctx)
	return showDelivery(w, progress[w.ID]), err
}

func (h handler) patchWebhook(ctx context.Context, in *changeWebhookInput[client.WebhookPatch]) (*client.Webhook, error) {
	w, err := h.Webhooks.Update(ctx, in.ID, webhook.Edit(in.Body), in.Key)
	return showWebhook(w, ""), err
}

func (h handler) rotateWebhookSecret(ctx context.Context, in *changeWebhookInput[client.WebhookRotation]) (*client.Webhook, error) {
	overlap := defaultOverlap
	if in.Body.OverlapS != nil {
		overlap = settings.Seconds(*in.Body.OverlapS)
	}
	w, secret, err := h.Webhooks.Rotate(ctx, in.ID, in.Body.Secret, overlap, in.Key)
	return showWebhook(w, secret), err
}

func (h handler) replayWebhook(ctx context.Context, in *changeWebhookInput[client.WebhookReplay]) (*client.Webhook, error) {
	w, err := h.Webhooks.Replay(ctx, in.ID, webhook.Replay{Since: in.Body.Since.UnixMilli(), Skip: in.Body.Skip}, in.Key)
	return showWebhook(w, ""), err
}

func (h handler) deleteWebhook(ctx context.Context, in *deleteWebhookInput) (*struct{}, error) {
	return nil, h.Webhooks.Delete(ctx, in.ID, in.Key)
}

func showWebhook(w catalog.Webhook, secret string) *client.Webhook {
	return &client.Webhook{ID: w.ID, URL: w.URL, Types: w.Types, CreatedAt: showTime(w.CreatedAt), Paused: w.Paused != "", PausedBy: w.Paused, Secret: secret}
}

func showDelivery(w catalog.Webhook, p webhook.Progress) *client.Webhook {
	shown := showWebhook(w, "")
	shown.Delivery = &client.WebhookDelivery{
		Pending: p.Pending, LagS: p.Lag.Round(time.Millisecond).Seconds(), Missed: p.Missed, LastDeliveredAt: showOptionalTime(p.Attempts.DeliveredAt),
	}
	if last := p.Attempts.LastError; last != nil {
		shown.Delivery.LastError = &client.WebhookError{Time: showTime(last.At), EventID: last.EventID, Detail: last.Detail}
	}
	return shown
}

// EncodeWebhook is EncodeEvent with the field in which Standard Webhooks puts the time.
func (s *Services) EncodeWebhook(ctx context.Context, e partition.Event) ([]byte, error) {
	if err := s.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var body bytes.Buffer
	shown := s.showEvent(e)
	err := rest.EncodeJSON(&body, struct {
		shownEvent
		Timestamp time.Time `json:"timestamp"`
	}{shown, shown.Time})
	return bytes.TrimSpace(body.Bytes()), err
}
