package travel

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/service/positions"
	"github.com/hailring/hailring/internal/service/roads"
)

// A busy driver's heartbeat shows the time to each stop, and a route costs many times
// what the heartbeat does. So a leg is routed once, and again only when the car has gone
// rerouteM or a quarter of the way, the map or its speeds have changed, or rerouteAfter has passed.
const (
	rerouteM     = 300
	rerouteAfter = 5 * time.Minute
	maxLegs      = 1 << 17
	// routesPerSecond bounds what a node spends on this. Half of the burst is kept for new legs.
	routesPerSecond = 500
	routesBurst     = 4000
)

// Service estimates drivers' arrivals on one node. It is safe for concurrent use.
type Service struct {
	maps     func() roads.Maps
	settings func() settings.Values
	legs     *lru.Cache[legKey, routed]
	budget   *rate.Limiter
}

type legKey struct {
	driverID string
	to       pointKey
	fromCar  bool
}

// routed is a leg as it was last routed.
type routed struct {
	from      geo.Point
	straightM float64
	timeMs    int64
	at        time.Time
	revision  uint64
}

// New makes a Service.
func New(maps func() roads.Maps, values func() settings.Values) *Service {
	legs, _ := lru.New[legKey, routed](maxLegs) // the size is positive
	return &Service{maps: maps, settings: values, legs: legs, budget: rate.NewLimiter(routesPerSecond, routesBurst)}
}

// Driver estimates for a driver whose location is known.
func (s *Service) Driver(d positions.Driver, now time.Time) Driver {
	driver := Driver{Record: d.Record, Point: d.Location.Point, NowMs: now.UnixMilli()}
	if maps := s.maps(); len(maps) > 0 {
		driver.Travel = &drive{service: s, maps: maps, id: d.ID, fix: d.Location, now: now}
	} else {
		driver.Travel = Travel(s.settings())
	}
	return driver
}

// drive is the travel of one driver at one moment.
type drive struct {
	service *Service
	maps    roads.Maps
	id      string
	fix     *positions.Fix
	now     time.Time
}

func (d *drive) TimeMs(from, to geo.Point) int64 {
	s, key := d.service, legKey{d.id, keyOf(to), from == d.fix.Point}
	last, known := s.legs.Get(key)
	if known {
		movedM := geo.DistanceM(last.from, from)
		if movedM <= min(rerouteM, last.straightM/4) && last.revision == d.maps.Revision() && d.now.Sub(last.at).Abs() < rerouteAfter {
			// The car is taken to have followed the route, which may lead away from its end.
			return max(last.timeMs-Travel(s.settings()).TimeMs(last.from, from), last.timeMs*3/4)
		}
	}
	straightM := geo.DistanceM(from, to)
	switch {
	case straightM < AtDoorM:
	case known && s.budget.TokensAt(d.now) < routesBurst/2:
		return int64(float64(last.timeMs) * straightM / last.straightM)
	case s.budget.AllowN(d.now, 1):
		times := OnRoads(d.maps, s.settings(), d.now)
		if heading := d.fix.Course(); key.fromCar && heading != nil {
			times.Steer(from, float64(*heading))
		}
		last = routed{from: from, straightM: straightM, timeMs: times.TimeMs(from, to), at: d.now, revision: d.maps.Revision()}
		s.legs.Add(key, last)
		return last.timeMs
	}
	return Travel(s.settings()).TimeMs(from, to)
}
