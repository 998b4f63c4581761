package roads

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/mapmatch"
	"github.com/hailring/hailring/geo/road/speed"
	"github.com/hailring/hailring/internal/base/async"
)

const (
	// A node holds so many trails that it has yet to match, and for each map so many trips that it has yet to teach.
	maxTrails, maxUntaught = 1024, 5000
	// legMs is the least time that is learnt from apart. In less, one red light would look like a slow road.
	legMs = 120_000
	// recentTrips is how many predictions the error is taken over.
	recentTrips = 200

	studyEvery   = 500 * time.Millisecond
	teachTimeout = time.Minute
	// New speeds cost every node a customization and a file, so they rest for leastRest, plus
	// a second for so many edges and bytes.
	leastRest                    = 3 * time.Second
	restEdgesPerS, restBytesPerS = 4000, 100_000
)

// Completed is a ride that has just ended.
type Completed struct {
	Ride  fare.Ride
	Trail []fare.Fix
	// Direct says that the car had no stop to make for others.
	Direct bool
}

// Learner learns speeds from the rides that end on one node. It is safe for
// concurrent use, and a nil one learns nothing.
type Learner struct {
	set       *Set
	completed chan Completed
	// courses is by the name of the map, and belongs to Run.
	courses         map[string]*course
	taught, dropped atomic.Uint64

	mu sync.Mutex
	// errors are the squared log errors of the latest predictions, by the name of the map.
	errors map[string][]float64
}

// course is the trips that wait to be taught to one map.
type course struct {
	graph *road.Graph
	lesson
	// sent is how many of the trips a failed write had. It may have taken effect, so its retry has no others.
	sent int
	// restsUntil is when the speeds may be changed again, as of this version of them.
	restsUntil time.Time
	version    uint64
}

// NewLearner makes a Learner that does nothing until it runs.
func NewLearner(set *Set) *Learner {
	return &Learner{set: set, completed: make(chan Completed, maxTrails), courses: map[string]*course{}, errors: map[string][]float64{}}
}

// Note never waits.
func (l *Learner) Note(c Completed) {
	if l == nil || len(l.set.Maps()) == 0 {
		return
	}
	select {
	case l.completed <- c:
	default:
		l.dropped.Add(1)
	}
}

// Run learns, and keeps each map ready for the next hour, until ctx ends.
func (l *Learner) Run(ctx context.Context) {
	for async.Sleep(ctx, studyEvery) {
		l.followMaps()
		for range len(l.completed) {
			l.study(<-l.completed)
		}
		for _, m := range l.set.Maps() {
			if c := l.courses[m.Name]; c != nil && c.graph == m.Graph && len(c.trips) > 0 && time.Now().After(c.restsUntil) {
				l.teach(ctx, m, c)
			}
		}
	}
}

// followMaps drops the trips of maps that are gone, since their edges mean nothing on another.
func (l *Learner) followMaps() {
	courses := map[string]*course{}
	for _, m := range l.set.Maps() {
		m.prepare(time.Now())
		c := l.courses[m.Name]
		if c == nil || c.graph != m.Graph {
			c = &course{graph: m.Graph, lesson: lesson{fingerprint: rand.Uint64()}, version: m.Speeds.Version}
		}
		if c.version != m.Speeds.Version {
			c.rest(m)
		}
		courses[m.Name] = c
	}
	l.courses = courses
}

// rest takes a random time, so that the nodes take turns.
func (c *course) rest(m *Map) {
	least := leastRest + time.Duration(m.Graph.Edges()/restEdgesPerS+m.Speeds.Bytes/restBytesPerS)*time.Second
	c.version, c.restsUntil = m.Speeds.Version, time.Now().Add(least+rand.N(least))
}

func (l *Learner) teach(ctx context.Context, m *Map, c *course) {
	ctx, cancel := context.WithTimeout(ctx, teachTimeout)
	defer cancel()
	c.sent = cmp.Or(c.sent, len(c.trips))
	err := l.set.whileLearning(ctx, func() error {
		_, err := l.set.teach(ctx, m, lesson{c.fingerprint, c.trips[:c.sent]})
		return err
	})
	if c.rest(m); err != nil {
		l.set.config.Log.Debug("learnt speeds were not stored, and will be tried again", "map", m.Name, "error", err)
		return
	}
	l.taught.Add(uint64(c.sent))
	c.lesson, c.sent = lesson{rand.Uint64(), slices.Clone(c.trips[c.sent:])}, 0
}

// study keeps of a ride only its roads, its hour and how long they took.
func (l *Learner) study(c Completed) {
	m := l.set.Maps().under(c.Ride.Trail(c.Trail))
	if m == nil {
		return
	}
	trip, sound := m.drivenBy(c)
	if !sound || !trip.Plausible() {
		return
	}
	if c.Direct {
		l.score(m, c)
	}
	if course := l.courses[m.Name]; course != nil && course.graph == m.Graph && len(course.trips) < maxUntaught {
		course.trips = append(course.trips, trip)
	} else {
		l.dropped.Add(1)
	}
}

// drivenBy is not sound if the meter finds a flaw in the trail.
func (m *Map) drivenBy(c Completed) (trip speed.Trip, sound bool) {
	trip.Hour = m.hourOf(time.UnixMilli(c.Ride.StartedAt))
	matcher := mapmatch.New(m.Graph)
	c.Ride.Ruler = func(track []fare.Fix) []fare.Stretch {
		path := matcher.Match(toMatch(track))
		trip.Legs = append(trip.Legs, legsOf(track, path)...)
		return stretchesOf(path)
	}
	sound = c.Ride.Meter(c.Trail).Flaw == ""
	return trip, sound
}

// legsOf cuts what was driven on roads into legs.
func legsOf(track []fare.Fix, path mapmatch.Path) (legs []speed.Leg) {
	for _, step := range path {
		if len(step.Spans) == 0 {
			continue
		}
		if len(legs) == 0 || legs[len(legs)-1].TookMs >= legMs && track[len(track)-1].At-track[step.From].At >= legMs {
			legs = append(legs, speed.Leg{})
		}
		leg := &legs[len(legs)-1]
		leg.TookMs += track[step.To].At - track[step.From].At
		for _, s := range step.Spans {
			if last := len(leg.Spans) - 1; last >= 0 && leg.Spans[last].Edge == s.Edge && leg.Spans[last].ToM == s.FromM {
				leg.Spans[last].ToM, leg.Spans[last].DefaultMs = s.ToM, leg.Spans[last].DefaultMs+s.DefaultMs
			} else {
				leg.Spans = append(leg.Spans, s)
			}
		}
	}
	return legs
}

// score compares a ride with the time that the speeds give between its real ends, before they learn from it.
func (l *Learner) score(m *Map, c Completed) {
	first, last, moved := fare.Ends(c.Ride.Trail(c.Trail))
	route, found := between(m.At(time.Now()), first.Point, last.Point)
	if !moved || !found {
		return
	}
	predictedMs := m.model.TimeMs(m.Graph, route.Spans, m.hourOf(time.UnixMilli(c.Ride.StartedAt)))
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := l.errors[m.Name]
	l.errors[m.Name] = append(slices.Clone(recent[max(0, len(recent)+1-recentTrips):]), squaredLogError(predictedMs, c.Ride.EndedAt-c.Ride.StartedAt))
}

// LearnerStats describe one node's learning.
type LearnerStats struct {
	// Taught counts the rides that are in the stored speeds, and Dropped those that found no room.
	Taught, Dropped uint64
	// Errors has an entry for each map.
	Errors []PredictionError
}

// PredictionError is that of the latest rides that ended on a node.
type PredictionError struct {
	Map   string
	Trips int
	RMSLE float64 // 0 with no trips
}

// Stats reads the counters.
func (l *Learner) Stats() LearnerStats {
	stats := LearnerStats{Taught: l.taught.Load(), Dropped: l.dropped.Load()}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.set.Maps() {
		var sum float64
		for _, square := range l.errors[m.Name] {
			sum += square
		}
		trips := len(l.errors[m.Name])
		stats.Errors = append(stats.Errors, PredictionError{Map: m.Name, Trips: trips, RMSLE: math.Sqrt(sum / float64(max(trips, 1)))})
	}
	return stats
}
