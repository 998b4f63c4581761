package roads

import (
	"time"

	"github.com/hailring/hailring/geo/road"
)

// speeds is how long a map's roads take to drive.
type speeds struct{ metric *road.Metric }

// withSpeeds gives a copy of the map with the content of its blob of speeds, which is nil if it has none.
func (m *Map) withSpeeds([]byte) (*Map, error) {
	next := *m
	next.metric = m.Graph.Customize(nil)
	return &next, nil
}

// At gives the travel times for a departure.
func (m *Map) At(time.Time) *road.Metric { return m.metric }

// route finds the quickest way for a departure.
func (m *Map) route(from, to road.Place, depart time.Time) (road.Route, bool) {
	return m.At(depart).Route(from, to)
}
