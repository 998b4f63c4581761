package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"
)

// WebhookRequest registers an endpoint. Each request to it has an [Event] as its body.
type WebhookRequest struct {
	URL    string   `json:"url" maxLength:"2048" example:"https://example.com/hailring"`
	Types  []string `json:"types,omitempty" maxItems:"64" doc:"Such as trip.completed or payment.*. With none, every event is sent."`
	Secret string   `json:"secret,omitempty" doc:"whsec_ and 24 to 64 bytes in base64. It is made up if left out."`
	// IdempotencyKey is made up if empty.
	IdempotencyKey string `json:"-"`
}

// Webhook is an endpoint that is sent events.
type Webhook struct {
	ID        string           `json:"id"`
	URL       string           `json:"url"`
	Types     []string         `json:"types"`
	CreatedAt time.Time        `json:"created_at"`
	Paused    bool             `json:"paused"`
	PausedBy  string           `json:"paused_by,omitempty" enum:"operator,gone,restored"`
	Secret    string           `json:"secret,omitempty" doc:"Only in the reply to the request that sets it."`
	Delivery  *WebhookDelivery `json:"delivery,omitempty" doc:"Only in the reply to a GET."`
}

// WebhookDelivery is how far a webhook is behind.
type WebhookDelivery struct {
	Pending         uint64        `json:"pending" doc:"At most this many events wait."`
	LagS            float64       `json:"lag_s" doc:"The age of the oldest of them."`
	Missed          uint64        `json:"missed" doc:"At most this many have expired unsent, since the registration or the last replay."`
	LastDeliveredAt *time.Time    `json:"last_delivered_at"`
	LastError       *WebhookError `json:"last_error"`
}

// WebhookError is a failed attempt.
type WebhookError struct {
	Time    time.Time `json:"time"`
	EventID string    `json:"event_id"`
	Detail  string    `json:"detail"`
}

// WebhookList is every webhook, oldest first.
type WebhookList struct {
	Webhooks []Webhook `json:"webhooks"`
}

// WebhookPatch changes the fields that it has.
type WebhookPatch struct {
	URL    *string   `json:"url,omitempty" maxLength:"2048"`
	Types  *[]string `json:"types,omitempty" maxItems:"64" doc:"An empty list is every type."`
	Paused *bool     `json:"paused,omitempty"`
}

// WebhookRotation replaces a webhook's secret.
type WebhookRotation struct {
	Secret   string   `json:"secret,omitempty" doc:"It is made up if left out."`
	OverlapS *float64 `json:"overlap_s,omitempty" minimum:"0" maximum:"604800" doc:"How long the old secret signs too. A day if left out."`
}

// WebhookReplay has events sent again.
type WebhookReplay struct {
	Since time.Time `json:"since" doc:"Every kept event from this time on is sent."`
	Skip  bool      `json:"skip,omitempty" doc:"Gives up the pending events from before then."`
}

// CreateWebhook has every later event of the given types sent to a URL. Keep the reply's Secret.
func (c *Client) CreateWebhook(ctx context.Context, r WebhookRequest) (Webhook, error) {
	return sendOnce[Webhook](ctx, c, http.MethodPost, "/v1/webhooks", r.IdempotencyKey, r)
}

// Webhooks lists the webhooks, with their delivery.
func (c *Client) Webhooks(ctx context.Context) (WebhookList, error) {
	return call[WebhookList](ctx, c, request{method: http.MethodGet, path: "/v1/webhooks"})
}

// Webhook reads a webhook, with its delivery.
func (c *Client) Webhook(ctx context.Context, id string) (Webhook, error) {
	return call[Webhook](ctx, c, request{method: http.MethodGet, path: webhookPath(id)})
}

// PatchWebhook changes, pauses or resumes a webhook. Its pending events stay.
func (c *Client) PatchWebhook(ctx context.Context, id string, patch WebhookPatch) (Webhook, error) {
	if patch.Types != nil && *patch.Types == nil {
		patch.Types = &[]string{} // null would change nothing
	}
	return sendOnce[Webhook](ctx, c, http.MethodPatch, webhookPath(id), "", patch)
}

// RotateWebhookSecret gives a webhook a new secret, which is in the reply.
func (c *Client) RotateWebhookSecret(ctx context.Context, id string, r WebhookRotation) (Webhook, error) {
	return sendOnce[Webhook](ctx, c, http.MethodPost, webhookPath(id)+"/secret", "", r)
}

// ReplayWebhook has events sent again.
func (c *Client) ReplayWebhook(ctx context.Context, id string, r WebhookReplay) (Webhook, error) {
	return sendOnce[Webhook](ctx, c, http.MethodPost, webhookPath(id)+"/replay", "", r)
}

// DeleteWebhook removes a webhook, and gives up its pending events.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	_, err := c.retry(ctx, request{method: http.MethodDelete, path: webhookPath(id), idempotencyKey: rand.Text()})
	return err
}

func webhookPath(id string) string { return "/v1/webhooks/" + segment(id) }
