package catalog

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/internal/base/fault"
)

// MaxWebhooks bounds the work that one event causes.
const MaxWebhooks = 16

// The reasons for which a webhook is paused.
const (
	PausedByOperator = "operator"
	PausedByGone     = "gone"
	PausedByRestore  = "restored"
)

// Webhook is an endpoint that is sent events. It is of dispatch.Version2.
type Webhook struct {
	ID  string `cbor:"1,keyasint"`
	URL string `cbor:"2,keyasint"`
	// Types is empty for all.
	Types     []string `cbor:"3,keyasint,omitempty"`
	CreatedAt int64    `cbor:"4,keyasint"`
	// Paused is the reason, or empty.
	Paused string        `cbor:"5,keyasint,omitempty"`
	Secret WebhookSecret `cbor:"6,keyasint"`
	Start  WebhookStart  `cbor:"7,keyasint"`
}

// WebhookSecret signs deliveries. The one that it replaced signs too, until OldUntil.
type WebhookSecret struct {
	Key []byte `cbor:"1,keyasint,omitempty"`
	// Token is that of the change that set Key. Only a retry of that change is shown it again.
	Token    uint64 `cbor:"2,keyasint,omitempty"`
	Old      []byte `cbor:"3,keyasint,omitempty"`
	OldUntil int64  `cbor:"4,keyasint,omitempty"`
}

// WebhookStart is where delivery began, at the registration or the last replay.
// A partition's own cursor counts only if it is of this Run or a later one, so one
// change of the catalog rewinds every partition.
type WebhookStart struct {
	Run uint64 `cbor:"1,keyasint"`
	// At is when the start was chosen.
	At int64 `cbor:"2,keyasint"`
	// After has, for each partition, the last event that is not wanted.
	After []EventMark `cbor:"3,keyasint"`
}

// EventMark names an event of a partition.
type EventMark struct {
	_           struct{} `cbor:",toarray"`
	Seq         uint64
	Fingerprint uint32
}

// WebhookChange sets the fields that it has, or else creates or deletes the webhook.
type WebhookChange struct {
	ID     string    `cbor:"1,keyasint"`
	Create *Webhook  `cbor:"2,keyasint,omitempty"`
	Delete bool      `cbor:"3,keyasint,omitempty"`
	URL    string    `cbor:"4,keyasint,omitempty"`
	Types  *[]string `cbor:"5,keyasint,omitempty"`
	Paused *string   `cbor:"6,keyasint,omitempty"`
	// Secret needs no Old.
	Secret *WebhookSecret `cbor:"7,keyasint,omitempty"`
	Start  *WebhookStart  `cbor:"8,keyasint,omitempty"`
	// IfURL, if set, drops the change unless the webhook still has this URL.
	IfURL string `cbor:"9,keyasint,omitempty"`
}

// Webhook finds a webhook, or gives the refusal for an unknown one.
func (c *Catalog) Webhook(id string) (Webhook, error) {
	for _, w := range c.Webhooks {
		if w.ID == id {
			return w, nil
		}
	}
	return Webhook{}, fault.New(fault.NotFound, "webhook_not_found", "there is no webhook %.100q", id)
}

func (c *Catalog) changeWebhook(change WebhookChange) error {
	w, err := c.Webhook(change.ID)
	switch {
	case change.Create != nil && err == nil:
		return fault.New(fault.Conflict, "webhook_exists", "this request has already made webhook %s", w.ID)
	case change.Create != nil && len(c.Webhooks) >= MaxWebhooks:
		return fault.New(fault.Conflict, "too_many_webhooks", "a cluster has at most %d webhooks: delete one first", MaxWebhooks)
	case change.Create != nil:
		w = *change.Create
	case err != nil:
		return err
	case change.IfURL == "" || change.IfURL == w.URL:
		w = w.with(change)
	}
	c.Webhooks = slices.DeleteFunc(slices.Clone(c.Webhooks), func(other Webhook) bool { return other.ID == w.ID })
	if change.Delete {
		return nil
	}
	if i := slices.IndexFunc(c.Webhooks, func(other Webhook) bool { return other.URL == w.URL }); i >= 0 {
		return fault.New(fault.Conflict, "webhook_exists", "webhook %s already has this URL", c.Webhooks[i].ID)
	}
	if w.Paused == "" && w.Secret.Key == nil {
		return fault.New(fault.Conflict, "webhook_has_no_secret", "a backup holds no secrets: POST /v1/webhooks/%s/secret before resuming", w.ID)
	}
	c.Webhooks = append(c.Webhooks, w)
	slices.SortFunc(c.Webhooks, func(a, b Webhook) int { return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return nil
}

func (w Webhook) with(change WebhookChange) Webhook {
	w.URL = cmp.Or(change.URL, w.URL)
	if change.Types != nil {
		w.Types = *change.Types
	}
	if change.Paused != nil {
		w.Paused = *change.Paused
	}
	if old := w.Secret.Key; change.Secret != nil {
		if w.Secret = *change.Secret; w.Secret.OldUntil != 0 {
			w.Secret.Old = old
		}
	}
	if run := w.Start.Run; change.Start != nil {
		w.Start = *change.Start
		w.Start.Run = max(w.Start.Run, run+1)
	}
	return w
}

// webhooksForBackup leaves out the secrets, since a backend may take a backup. They
// come back paused, so that a drill sends nothing to the real endpoints.
func (c *Catalog) webhooksForBackup() (webhooks []Webhook) {
	for _, w := range c.Webhooks {
		w.Secret, w.Paused = WebhookSecret{}, PausedByRestore
		webhooks = append(webhooks, w)
	}
	return webhooks
}
