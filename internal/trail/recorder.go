package trail

import (
	"slices"
	"sync"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/partition"
	"github.com/hailring/hailring/internal/tracker"
)

const (
	// maxTripPoints is more than a day at one a second.
	maxTripPoints = 100_000
	// maxWaiting bounds a node's memory while partitions cannot be written.
	maxWaiting = 2 << 20
	// maxLeadIn is how many points are kept before the home hears of the start,
	// which may have happened already.
	maxLeadIn = 16
)

// ride is one driver's part in one trip.
type ride struct {
	TripID   string `cbor:"1,keyasint"`
	DriverID string `cbor:"2,keyasint"`
}

type buffer struct {
	points  []partition.TrailPoint // kept until their partition has them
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

// Record is a tracker.Recorder.
func (r *recorder) Record(driver *dispatch.Driver, fix tracker.Fix) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range driver.Holds {
		hold := &driver.Holds[i]
		if hold.Stage == dispatch.Offered {
			continue
		}
		b := r.open(ride{hold.TripID, driver.ID})
		b.history = b.history.with(pointOf(fix))
		b.started = b.started || hold.Stage == dispatch.InProgress
		if b.taken == maxTripPoints || r.waiting == maxWaiting {
			r.dropped++
			continue
		}
		if b.started {
			b.taken++
		} else if len(b.points) == maxLeadIn {
			b.points = slices.Delete(b.points, 0, 1)
			r.waiting--
		}
		b.points = append(b.points, pointOf(fix).TrailPoint)
		r.waiting++
	}
}

func (r *recorder) open(key ride) *buffer {
	b := r.buffers[key]
	if b == nil {
		b = &buffer{}
		r.buffers[key] = b
		select {
		case r.opened <- struct{}{}:
		default:
		}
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

func (r *recorder) unshipped(key ride) []partition.TrailPoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.buffers[key]; b != nil {
		return slices.Clone(b.points)
	}
	return nil
}

// due lists what is ready to ship, and forgets the rides that are over. Each
// stretch stays in its buffer until it is confirmed.
func (r *recorder) due(holdOf func(ride) *dispatch.Hold) (stretches []partition.Stretch, more bool) {
	r.mu.Lock()
	keys := make([]ride, 0, len(r.buffers))
	for key := range r.buffers {
		keys = append(keys, key)
	}
	r.mu.Unlock()

	for _, key := range keys {
		if points := r.ready(key, holdOf(key)); len(points) > 0 {
			stretches = append(stretches, partition.Stretch{TripID: key.TripID, DriverID: key.DriverID, Points: points})
		}
	}
	return stretches, len(keys) > 0
}

// ready locks for one ride only, since heartbeats wait for the same lock.
func (r *recorder) ready(key ride, hold *dispatch.Hold) []partition.TrailPoint {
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
		if b.points = slices.Delete(b.points, 0, len(s.Points)); cap(b.points) > 2*maxLeadIn {
			b.points = append([]partition.TrailPoint(nil), b.points...) // lets go of a backlog's room
		}
		r.waiting -= len(s.Points)
		r.shipped += uint64(len(s.Points))
	}
}
