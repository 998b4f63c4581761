package trail

import (
	"maps"
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// maxTripPoints is more than a day at one a second.
	maxTripPoints = 100_000
	// maxWaiting bounds a node's memory while partitions cannot be written.
	maxWaiting = 2 << 20
	// Points are kept for leadInMs before the home hears of the start, since a phone
	// with no signal reports that late. They are at most maxLeadIn, and no more
	// than minLeadIn while memory is short.
	leadInMs  = 10 * 60_000
	minLeadIn = 16
	maxLeadIn = 1024
)

// ride is one driver's part in one trip.
type ride struct {
	TripID   string `cbor:"1,keyasint"`
	DriverID string `cbor:"2,keyasint"`
}

type buffer struct {
	points  []point // kept until their partition has them
	history history
	started bool
	taken   int // since the start
}

// recorder holds the points that have not reached their trips' partitions.
type recorder struct {
	opened chan struct{} // signalled by each new buffer

	mu               sync.Mutex
	buffers          map[ride]*buffer
	waiting          int
	shipped, dropped uint64
}

func newRecorder() *recorder {
	return &recorder{opened: make(chan struct{}, 1), buffers: map[ride]*buffer{}}
}

// Record implements positions.Recorder.
func (r *recorder) Record(driver *dispatch.Driver, fix positions.Fix) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range driver.Holds {
		hold := &driver.Holds[i]
		r.add(r.open(ride{hold.TripID, driver.ID}), hold.Stage, pointOf(fix))
	}
}

// Recall is Record for a fix that came earlier. It begins the rides that have had none.
func (r *recorder) Recall(driver *dispatch.Driver, fix positions.Fix) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range driver.Holds {
		hold := &driver.Holds[i]
		if b := r.open(ride{hold.TripID, driver.ID}); len(b.history) == 0 {
			r.add(b, hold.Stage, pointOf(fix))
		}
	}
}

func (r *recorder) add(b *buffer, stage dispatch.Status, p point) {
	if stage == dispatch.Offered {
		b.history = b.history[:0]
	}
	b.history = b.history.with(p)
	b.started = b.started || stage == dispatch.InProgress
	if b.taken == maxTripPoints || r.waiting == maxWaiting {
		r.dropped++
		return
	}
	if b.started {
		b.taken++
	} else {
		r.trimLeadIn(b, p.heardAt()-leadInMs)
	}
	b.points = append(b.points, p)
	r.waiting++
}

// trimLeadIn makes room for one more point.
func (r *recorder) trimLeadIn(b *buffer, sinceMs int64) {
	n := 0
	for left := len(b.points); left >= minLeadIn; n, left = n+1, left-1 {
		if left < maxLeadIn && r.waiting < maxWaiting/2 && b.points[n].heardAt() >= sinceMs {
			break
		}
	}
	b.points = slices.Delete(b.points, 0, n)
	r.waiting -= n
}

func (r *recorder) open(key ride) *buffer {
	b := r.buffers[key]
	if b == nil {
		b = &buffer{}
		r.buffers[key] = b
		async.Signal(r.opened)
	}
	return b
}

// history is that of the driver's oldest trip. The driver may be nil.
func (r *recorder) history(driver *dispatch.Driver) []point {
	if driver == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range driver.Holds { // oldest first
		if b := r.buffers[ride{driver.Holds[i].TripID, driver.ID}]; b != nil {
			return slices.Clone(b.history)
		}
	}
	return nil
}

func (r *recorder) unshipped(key ride, version dispatch.Version) partition.Stretch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.buffers[key]; b != nil {
		return stretchOf(key, b.points, version)
	}
	return partition.Stretch{}
}

// due lists what is ready to ship, and forgets the rides that are over. Each
// stretch stays in its buffer until it is confirmed.
func (r *recorder) due(version dispatch.Version, holdOf func(ride) *dispatch.Hold) (stretches []partition.Stretch, more bool) {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.buffers))
	r.mu.Unlock()

	for _, key := range keys {
		if points := r.ready(key, holdOf(key)); len(points) > 0 {
			stretches = append(stretches, stretchOf(key, points, version))
		}
	}
	return stretches, len(keys) > 0
}

// ready locks for one ride only, since heartbeats wait for the same lock.
func (r *recorder) ready(key ride, hold *dispatch.Hold) []point {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.buffers[key]
	b.started = b.started || hold != nil && hold.Stage == dispatch.InProgress
	if b.started && len(b.points) > 0 {
		return slices.Clone(b.points)
	}
	if hold == nil {
		r.waiting -= len(b.points)
		delete(r.buffers, key)
	}
	return nil
}

func (r *recorder) confirm(stretches []partition.Stretch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range stretches {
		b := r.buffers[ride{s.TripID, s.DriverID}]
		if b.points = slices.Delete(b.points, 0, len(s.Points)); cap(b.points) > 2*minLeadIn {
			b.points = append([]point(nil), b.points...) // lets go of a backlog's room
		}
		r.waiting -= len(s.Points)
		r.shipped += uint64(len(s.Points))
	}
}
