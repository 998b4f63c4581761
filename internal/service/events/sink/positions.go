package sink

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	json "github.com/goccy/go-json/v2"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	positionSubject = "hailring.positions"
	// positionBatch keeps a message under a server's default limit of 1 MiB.
	positionBatch = 1000
	maxQueued     = 1 << 17
	// gatherFor lets positions share a message.
	gatherFor = 100 * time.Millisecond
	// positionTries is small, since newer positions are waiting.
	positionTries = 3
	warnEvery     = time.Minute
)

var positionStream = jetstream.StreamConfig{
	Name: "HAILRING_POSITIONS", Subjects: []string{positionSubject},
	MaxAge: 24 * time.Hour, MaxBytes: 1 << 30,
}

// positionLog is a message's body. It is also a body for POST /v1/locations.
type positionLog struct {
	Locations []position `json:"locations"`
}

type position struct {
	DriverID string                `json:"driver_id"`
	Lat      float64               `json:"lat"`
	Lng      float64               `json:"lng"`
	Time     time.Time             `json:"time"`
	Status   dispatch.DriverStatus `json:"status"`
}

// gathered holds fixes with their ids end to end, so that adding one allocates nothing.
type gathered struct {
	fixes []queuedFix
	ids   []byte
}

type queuedFix struct {
	idEnd  int
	at     geo.Point
	timeMs int64
	status dispatch.DriverStatus
}

type queue struct {
	arrived chan struct{}
	mu      sync.Mutex
	gathered
}

// Watch is a positions.Watcher. It never blocks.
func (s *Sink) Watch(_ int, fix positions.Fix, record *dispatch.Driver) {
	if record.IsVisitor() { // their own region publishes them
		return
	}
	q := &s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.fixes) == maxQueued {
		s.positionsDropped.Add(1)
		return
	}
	q.ids = append(q.ids, fix.DriverID...)
	q.fixes = append(q.fixes, queuedFix{len(q.ids), fix.Point, fix.TimeMs, record.Status()})
	if len(q.fixes) == 1 {
		async.Signal(q.arrived)
	}
}

// swap takes what has gathered, and leaves spare's memory in its place.
func (q *queue) swap(spare gathered) gathered {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.gathered
	q.gathered = gathered{spare.fixes[:0], spare.ids[:0]}
	return taken
}

func (s *Sink) sendPositions(ctx context.Context, to *stream) {
	var taken gathered
	var warned time.Time
	var warnedOf uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.queue.arrived:
		}
		async.Sleep(ctx, gatherFor)
		taken = s.queue.swap(taken)
		if count := uint64(len(taken.fixes)); to.connected() && publishPositions(ctx, to, taken) == nil {
			s.positionsSent.Add(count)
		} else {
			s.positionsDropped.Add(count)
		}
		if dropped := s.positionsDropped.Load(); dropped > warnedOf && time.Since(warned) >= warnEvery && ctx.Err() == nil {
			s.config.Log.Warn("positions did not reach NATS", "dropped", dropped-warnedOf)
			warned, warnedOf = time.Now(), dropped
		}
	}
}

func publishPositions(ctx context.Context, to *stream, taken gathered) (err error) {
	var messages []*nats.Msg
	var body positionLog
	ids, idStart := string(taken.ids), 0
	for fixes := range slices.Chunk(taken.fixes, positionBatch) {
		body.Locations = body.Locations[:0]
		for _, f := range fixes {
			body.Locations = append(body.Locations, position{ids[idStart:f.idEnd], f.at.Lat, f.at.Lng, time.UnixMilli(f.timeMs).UTC(), f.status})
			idStart = f.idEnd
		}
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		messages = append(messages, message(positionSubject, rand.Text(), "application/json", data))
	}
	for range positionTries {
		if err = to.publish(ctx, messages); err == nil {
			break
		}
	}
	return err
}
