package positions

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	// maxHints bounds the hints that a node keeps. Past it, new ones are dropped.
	maxHints     = 1 << 17
	hintsPerCall = 2048
)

// Hint tells an idle driver where it is needed.
type Hint struct {
	DriverID string    `cbor:"1,keyasint"`
	To       geo.Point `cbor:"2,keyasint"`
}

type hint struct {
	to      geo.Point
	untilMs int64
}

type hintsRequest struct {
	Hints []Hint `cbor:"1,keyasint"`
	TTLMs int64  `cbor:"2,keyasint"`
}

// Hint sends hints to the drivers' homes, where each replaces the driver's last
// and is shown until ttl passes or the driver stops being available. A ttl of
// zero takes hints back. They are advice: one that cannot be delivered is dropped.
func (t *Tracker) Hint(ctx context.Context, hints []Hint, ttl time.Duration) {
	byNode := map[string][]Hint{}
	for _, h := range hints {
		if node := t.chooseHome(t.homeOf(h.DriverID), redirects{}); node != "" {
			byNode[node] = append(byNode[node], h)
		}
	}
	var calls sync.WaitGroup
	for node, hints := range byNode {
		calls.Go(func() {
			for chunk := range slices.Chunk(hints, hintsPerCall) {
				request := hintsRequest{chunk, ttl.Milliseconds()}
				if node == t.self {
					t.takeHints(request)
				} else if _, err := t.call(ctx, node, hintsMethod, wire.Marshal(request)); err != nil {
					return
				}
			}
		})
	}
	calls.Wait()
}

func (t *Tracker) handleHints(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[hintsRequest](data)
	if err == nil {
		t.takeHints(request)
	}
	return nil, err
}

func (t *Tracker) takeHints(request hintsRequest) {
	untilMs := time.Now().UnixMilli() + request.TTLMs
	defer func() {
		for _, h := range request.Hints {
			t.hooks.Load().onChange(t.homeOf(h.DriverID), h.DriverID)
		}
	}()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hints == nil {
		t.hints = map[string]hint{}
	}
	for _, h := range request.Hints {
		delete(t.hints, h.DriverID)
		if len(t.hints) < maxHints && h.To.Valid() && t.config.Drivers(t.homeOf(h.DriverID), h.DriverID).Available() {
			t.hints[h.DriverID] = hint{h.To, untilMs}
		}
	}
}

// hintFor needs mu.
func (t *Tracker) hintFor(id string, driver *dispatch.Driver, nowMs int64) *geo.Point {
	if len(t.hints) == 0 {
		return nil
	}
	if h := t.hints[id]; nowMs < h.untilMs && driver.Available() {
		return new(h.to)
	}
	return nil
}

func (t *Tracker) expireHints() {
	nowMs := time.Now().UnixMilli()
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.hints, func(_ string, h hint) bool { return nowMs >= h.untilMs })
	if len(t.hints) == 0 {
		t.hints = nil // a map never shrinks
	}
}
