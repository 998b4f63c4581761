package roads

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/speed"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

const (
	// historySnapM is less than for a route, since the walk to a far road would be learnt as driving.
	historySnapM = 150
	// rememberedLessons is how many fingerprints the speeds keep.
	rememberedLessons = 1024
	maxConflicts      = 8
)

// PastTrip is a trip of which only the ends are known.
type PastTrip struct {
	Pickup     geo.Point `cbor:"1,keyasint"`
	Dropoff    geo.Point `cbor:"2,keyasint"`
	PickedUpMs int64     `cbor:"3,keyasint"`
	TookMs     int64     `cbor:"4,keyasint"`
}

// Learnt says what became of the trips of a history.
type Learnt struct {
	Trips, OffMap, Implausible int
	// RMSLEBefore is the RMSLE of the times that the earlier speeds gave the Trips.
	RMSLEBefore float64
	// Repeated says that the speeds had had these very trips, and did not change.
	Repeated bool
}

// LearnHistory teaches a map's speeds some trips, and returns once every node that answers
// has the new speeds in force. A repeat of a recent call changes nothing.
func (s *Set) LearnHistory(ctx context.Context, name string, history []PastTrip) (learnt Learnt, err error) {
	m, err := s.Get(name)
	if err != nil {
		return learnt, err
	}
	fingerprint := xxhash.Sum64(append(wire.Marshal(history), m.Blob.Checksum[:]...))
	err = s.whileLearning(ctx, func() (err error) {
		var trips []speed.Trip
		trips, learnt = m.lessonOf(history)
		learnt.Repeated, err = s.teach(ctx, m, lesson{fingerprint, trips})
		return err
	})
	return learnt, err
}

// whileLearning lets a node learn one lesson at a time, which leaves its other cores to dispatch.
func (s *Set) whileLearning(ctx context.Context, learn func() error) error {
	select {
	case s.learning <- struct{}{}:
		defer func() { <-s.learning }()
		return learn()
	case <-ctx.Done():
		return fault.New(fault.Unavailable, "unavailable", "this node is busy learning from other trips: try again shortly")
	}
}

// lessonOf guesses the routes twice, since what the first guesses teach makes other ways the quickest.
func (m *Map) lessonOf(history []PastTrip) ([]speed.Trip, Learnt) {
	trips, learnt := m.guessRoutes(m.model, history)
	if len(trips) == 0 {
		return nil, learnt
	}
	trips, final := m.guessRoutes(m.model.Learn(m.Graph, trips), history)
	final.RMSLEBefore = learnt.RMSLEBefore
	return trips, final
}

// guessRoutes takes each trip to have gone the way that is quickest on the whole.
func (m *Map) guessRoutes(model speed.Model, history []PastTrip) (trips []speed.Trip, learnt Learnt) {
	metric := m.Graph.Customize(model.Factors(m.Graph, speed.AnyHour))
	var squares float64
	for _, past := range history {
		route, found := between(metric, past.Pickup, past.Dropoff)
		trip := speed.Trip{Hour: m.hourOf(time.UnixMilli(past.PickedUpMs)), Legs: []speed.Leg{{Spans: route.Spans, TookMs: past.TookMs}}}
		switch {
		case !found:
			learnt.OffMap++
		case !trip.Plausible():
			learnt.Implausible++
		default:
			trips = append(trips, trip)
			squares += squaredLogError(model.TimeMs(m.Graph, route.Spans, trip.Hour), past.TookMs)
		}
	}
	learnt.Trips, learnt.RMSLEBefore = len(trips), math.Sqrt(squares/float64(max(len(trips), 1)))
	return trips, learnt
}

func between(metric *road.Metric, from, to geo.Point) (road.Route, bool) {
	start, startFound := metric.Graph().Snap(from, historySnapM)
	end, endFound := metric.Graph().Snap(to, historySnapM)
	if !startFound || !endFound {
		return road.Route{}, false
	}
	return metric.Route(start, end)
}

func squaredLogError(predictedMs float64, tookMs int64) float64 {
	off := math.Log1p(predictedMs/1000) - math.Log1p(float64(tookMs)/1000)
	return off * off
}

// lesson is some trips on one version of a map, which are to be learnt once.
type lesson struct {
	fingerprint uint64
	trips       []speed.Trip
}

// teach adds a lesson to the newest speeds of a map. Any node may: a compare-and-set puts them in order.
func (s *Set) teach(ctx context.Context, on *Map, l lesson) (repeated bool, err error) {
	for conflicts := range maxConflicts {
		m, err := s.Get(on.Name)
		if err != nil || len(l.trips) == 0 {
			return false, err
		}
		if slices.Contains(m.lessons, l.fingerprint) {
			s.AwaitEverywhere(ctx)
			return conflicts == 0, ctx.Err() // a write that was sent twice conflicts with itself
		}
		lessons := append(slices.Clone(m.lessons[max(0, len(m.lessons)+1-rememberedLessons):]), l.fingerprint)
		data := wire.Marshal(storedSpeeds{Model: m.model.Learn(on.Graph, l.trips).Encode(), Lessons: lessons})
		if err := s.PutSpeeds(ctx, m.Name, data, m.Speeds.Version); !errors.Is(err, catalog.ErrBlobChanged) {
			return false, cmp.Or(err, ctx.Err())
		}
		s.config.Editor.Refresh(ctx)
		s.AwaitEverywhere(ctx)
	}
	return false, fault.New(fault.Unavailable, "unavailable", "the speeds keep changing, or this node cannot read them; it is safe to try again")
}
