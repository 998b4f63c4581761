package roads

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/geo/road/speed"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	// A map keeps the metrics of as many hours as have keptEdges in all, which is about 40 MB.
	// It has room at least for the present hour, the next, and one other.
	keptEdges, leastKeptHours = 400_000, 3
	// prepareAhead is how long before an hour begins that its metric is made.
	prepareAhead = 2 * time.Minute
	// Routes for other hours may have so many edges customized at once, and then each second: a tenth of a core.
	burstEdges, edgesPerS = 5_000_000, 50_000
)

// speeds is how long a map's roads take to drive.
type speeds struct {
	model speed.Model
	// lessons has the fingerprints of the latest that the model has had.
	lessons []uint64
	metrics *metrics
	// customizing outlives the model.
	customizing *rate.Limiter
}

// storedSpeeds is the content of a map's blob of speeds.
type storedSpeeds struct {
	Model   []byte   `cbor:"1,keyasint"`
	Lessons []uint64 `cbor:"2,keyasint,omitempty"`
}

// metrics are those of one model that have been asked for lately.
type metrics struct {
	byHour [speed.AnyHour + 1]atomic.Pointer[road.Metric]
	making sync.Mutex
	made   []speed.Hour // oldest first
}

// withSpeeds gives a copy of the map with the content of its blob of speeds, which is nil if it has none.
func (m *Map) withSpeeds(data []byte) (*Map, error) {
	next := *m
	next.speeds = speeds{metrics: &metrics{}, customizing: m.customizing}
	if m.customizing == nil {
		next.customizing = rate.NewLimiter(edgesPerS, burstEdges)
	}
	if data != nil {
		content, err := wire.Unmarshal[storedSpeeds](data)
		if err == nil {
			next.model, err = speed.Decode(content.Model)
		}
		if err != nil {
			return nil, err
		}
		next.lessons = content.Lessons
	}
	next.prepare(time.Now())
	return &next, nil
}

// LearntTrips is how many trips its speeds were learnt from.
func (m *Map) LearntTrips() int64 { return m.model.Trips() }

// prepare spares the callers of At a wait, now and when the hour turns.
func (m *Map) prepare(now time.Time) {
	m.At(now)
	m.At(now.Add(prepareAhead))
}

func (m *Map) hourOf(t time.Time) speed.Hour { return speed.HourOf(t.In(m.Zone)) }

// slot gives all hours one metric until something is learnt.
func (m *Map) slot(t time.Time) speed.Hour {
	if m.model.Trips() == 0 {
		return speed.AnyHour
	}
	return m.hourOf(t)
}

// At gives the travel times for a departure. It may take a customization, but not for the present.
func (m *Map) At(depart time.Time) *road.Metric {
	hour, kept := m.slot(depart), m.metrics
	if metric := kept.byHour[hour].Load(); metric != nil {
		return metric
	}
	kept.making.Lock()
	defer kept.making.Unlock()
	if metric := kept.byHour[hour].Load(); metric != nil {
		return metric
	}
	if len(kept.made) >= max(keptEdges/m.Graph.Edges(), leastKeptHours) {
		now := time.Now()
		i := slices.IndexFunc(kept.made, func(h speed.Hour) bool { return h != m.slot(now) && h != m.slot(now.Add(prepareAhead)) })
		kept.byHour[kept.made[i]].Store(nil)
		kept.made = slices.Delete(kept.made, i, i+1)
	}
	metric := m.Graph.Customize(m.model.Factors(m.Graph, hour))
	kept.byHour[hour].Store(metric)
	kept.made = append(kept.made, hour)
	return metric
}

// route finds the quickest way for a departure. If callers ask for more hours than the
// node can afford to customize, it times the present's quickest way at the hour asked for.
func (m *Map) route(from, to road.Place, depart time.Time) (road.Route, bool) {
	if m.metrics.byHour[m.slot(depart)].Load() != nil || m.customizing.AllowN(time.Now(), m.Graph.Edges()) {
		return m.At(depart).Route(from, to)
	}
	route, ok := m.At(time.Now()).Route(from, to)
	route.TimeMs = int64(m.model.TimeMs(m.Graph, route.Spans, m.hourOf(depart)))
	return route, ok
}
