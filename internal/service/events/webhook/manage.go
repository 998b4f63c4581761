package webhook

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/state/partition"
)

// The form and the sizes of a secret are the spec's.
const (
	secretPrefix                       = "whsec_"
	minKeyBytes, keyBytes, maxKeyBytes = 24, 32, 64
)

// Registration asks for a new webhook. An empty Secret is made up.
type Registration struct {
	URL    string
	Types  []string
	Secret string
}

// Edit changes the fields that it has.
type Edit struct {
	URL    *string
	Types  *[]string
	Paused *bool
}

// Replay asks for the events from a time on.
type Replay struct {
	Since int64 `cbor:"1,keyasint"`
	// Skip gives up the earlier events that are still pending.
	Skip bool `cbor:"2,keyasint,omitempty"`
}

// List gives the webhooks, oldest first.
func (s *Service) List() []catalog.Webhook { return s.config.Cache.View().Webhooks }

// Get finds a webhook.
func (s *Service) Get(id string) (catalog.Webhook, error) { return s.config.Cache.View().Webhook(id) }

// Create registers a webhook for every event that follows, and gives its secret.
func (s *Service) Create(ctx context.Context, r Registration, key string) (catalog.Webhook, string, error) {
	token := tokenFor(key, "create", r.URL, fmt.Sprint(r.Types), r.Secret)
	w := catalog.Webhook{ID: fmt.Sprintf("wh_%016x", token), URL: r.URL, Types: r.Types, CreatedAt: s.config.Host.Now().UnixMilli()}
	secret, err := newSecret(r.Secret, token)
	if err = cmp.Or(s.require(), err, checkTypes(r.Types), s.config.Guard.CheckURL(ctx, r.URL)); err != nil {
		return w, "", err
	}
	w.Secret = secret
	if w.Start, err = s.findStart(ctx, locateRequest{ID: w.ID}); err != nil {
		return w, "", err
	}
	return s.changeSecret(ctx, token, catalog.WebhookChange{ID: w.ID, Create: &w})
}

// Update changes a webhook, and keeps its place among the events.
func (s *Service) Update(ctx context.Context, id string, edit Edit, key string) (catalog.Webhook, error) {
	change := catalog.WebhookChange{ID: id}
	var badURL error
	if edit.URL != nil {
		change.URL, badURL = *edit.URL, s.config.Guard.CheckURL(ctx, *edit.URL)
	}
	var types []string
	if edit.Types != nil {
		types = append([]string{}, *edit.Types...) // nil would be encoded as no change
		change.Types = &types
	}
	var paused string
	if edit.Paused != nil {
		if change.Paused = &paused; *edit.Paused {
			paused = catalog.PausedByOperator
		}
	}
	if err := cmp.Or(badURL, checkTypes(types)); err != nil {
		return catalog.Webhook{}, err
	}
	return s.change(ctx, tokenFor(key, "update", id, change.URL, fmt.Sprint(types, edit.Types != nil, edit.Paused != nil), paused), change)
}

// Rotate replaces the secret. The old one signs too for the time of the overlap.
func (s *Service) Rotate(ctx context.Context, id, chosen string, overlap time.Duration, key string) (catalog.Webhook, string, error) {
	token := tokenFor(key, "rotate", id, chosen, overlap.String())
	secret, err := newSecret(chosen, token)
	if err != nil {
		return catalog.Webhook{}, "", err
	}
	if overlap > 0 {
		secret.OldUntil = s.config.Host.Now().Add(overlap).UnixMilli()
	}
	return s.changeSecret(ctx, token, catalog.WebhookChange{ID: id, Secret: &secret})
}

// Replay rewinds a webhook in every partition, or in none.
func (s *Service) Replay(ctx context.Context, id string, r Replay, key string) (catalog.Webhook, error) {
	w, err := s.Get(id)
	if err != nil {
		return w, err
	}
	if time.UnixMilli(r.Since).After(s.config.Host.Now().Add(time.Minute)) {
		return w, fault.InvalidField("since must not be in the future")
	}
	start, err := s.findStart(ctx, locateRequest{ID: id, Replay: &r})
	if err != nil {
		return w, err
	}
	return s.change(ctx, tokenFor(key, "replay", id, fmt.Sprint(r)), catalog.WebhookChange{ID: id, Start: &start})
}

// Delete removes a webhook, and gives up its pending events.
func (s *Service) Delete(ctx context.Context, id, key string) error {
	_, err := s.change(ctx, tokenFor(key, "delete", id), catalog.WebhookChange{ID: id, Delete: true})
	return err
}

func (s *Service) require() error { return s.config.Machines.Require(dispatch.Version2, "a webhook") }

func (s *Service) change(ctx context.Context, token uint64, change catalog.WebhookChange) (catalog.Webhook, error) {
	if err := s.require(); err != nil {
		return catalog.Webhook{}, err
	}
	next, err := s.config.Editor.Change(ctx, catalog.Change{Token: token, Webhook: &change})
	if err != nil || change.Delete {
		return catalog.Webhook{}, err
	}
	return next.Webhook(change.ID)
}

// changeSecret gives the stored secret, which for a retry is that of the first try.
func (s *Service) changeSecret(ctx context.Context, token uint64, change catalog.WebhookChange) (catalog.Webhook, string, error) {
	w, err := s.change(ctx, token, change)
	if err != nil {
		return w, "", err
	}
	if w.Secret.Token != token {
		return w, "", fault.New(fault.Conflict, "secret_replaced", "this request took effect, and webhook %s has had a new secret since", w.ID)
	}
	return w, secretPrefix + base64.StdEncoding.EncodeToString(w.Secret.Key), nil
}

func tokenFor(key string, request ...string) uint64 {
	return cmp.Or(catalog.TokenFor(key, fmt.Sprintf("webhook %q", request)), rand.Uint64()|1)
}

func newSecret(chosen string, token uint64) (catalog.WebhookSecret, error) {
	if chosen == "" {
		key := make([]byte, keyBytes)
		_, err := cryptorand.Read(key)
		return catalog.WebhookSecret{Key: key, Token: token}, err
	}
	text, prefixed := strings.CutPrefix(chosen, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(text)
	if !prefixed || err != nil || len(key) < minKeyBytes || len(key) > maxKeyBytes {
		return catalog.WebhookSecret{}, fault.InvalidField("secret must be %s and then %d to %d bytes in base64", secretPrefix, minKeyBytes, maxKeyBytes)
	}
	return catalog.WebhookSecret{Key: key, Token: token}, nil
}

// wants matches a type against patterns such as trip.completed, payment.* and *.
func wants(patterns []string, eventType string) bool {
	family, _, _ := strings.Cut(eventType, ".")
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return p == eventType || p == "*" || p == family+".*" })
}

// checkTypes refuses a pattern that matches nothing, since a typing error would otherwise lose events unseen.
func checkTypes(patterns []string) error {
	known := dispatch.EventTypes()
	for i, pattern := range patterns {
		if !slices.ContainsFunc(known, func(t string) bool { return wants(patterns[i:i+1], t) }) {
			return fault.InvalidField("types[%d] is %.50q, and must be a family such as trip.* or one of %s", i, pattern, strings.Join(slices.Sorted(slices.Values(known)), ", "))
		}
	}
	return nil
}

type locateRequest struct {
	ID string `cbor:"1,keyasint"`
	// Replay is nil to start after the newest event.
	Replay *Replay `cbor:"2,keyasint,omitempty"`
}

type location struct {
	After catalog.EventMark `cbor:"1,keyasint"`
	// Run is that of the partition's cursor, which a recovery may have left ahead of the catalog.
	Run uint64 `cbor:"2,keyasint,omitempty"`
}

func (s *Service) findStart(ctx context.Context, request locateRequest) (catalog.WebhookStart, error) {
	start := catalog.WebhookStart{At: s.config.Host.Now().UnixMilli()}
	locations, err := partition.AskAll(ctx, s.config.Machines, s.locate.Call, request)
	for _, l := range locations {
		start.Run, start.After = max(start.Run, l.Run+1), append(start.After, l.After)
	}
	return start, err
}

func (s *Service) serveLocate(p int, machine *partition.Machine, request locateRequest) (l location, err error) {
	stored, err := machine.Cursors()
	if i := slices.IndexFunc(stored, func(c partition.Cursor) bool { return c.Webhook == request.ID }); i >= 0 {
		l.Run = stored[i].Run
	}
	if l.After.Seq = machine.Feed().Head; err == nil && request.Replay != nil {
		l.After.Seq, err = s.rewind(request, p, machine)
	}
	if err == nil {
		l.After.Fingerprint, err = machine.EventFingerprint(l.After.Seq)
	}
	return l, err
}

func (s *Service) rewind(request locateRequest, p int, machine *partition.Machine) (uint64, error) {
	after, err := machine.LastEventBy(request.Replay.Since-1, s.config.Host.Now().UnixMilli())
	if err == nil && !request.Replay.Skip {
		endpoints, _ := s.current()
		i := slices.IndexFunc(endpoints, func(e *endpoint) bool { return e.ID == request.ID })
		if i < 0 {
			return 0, fault.New(fault.Unavailable, "unavailable", "the leader of partition %d has yet to hear of the webhook", p)
		}
		var at partition.Cursor
		at, err = s.cursor(endpoints[i], p, machine)
		after = min(after, doneThrough(at))
	}
	return max(after, machine.Feed().Floor), err
}
