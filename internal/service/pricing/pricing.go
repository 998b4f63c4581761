// Package pricing keeps the cluster's tariffs, and settles for a trip what the
// pure rules cannot look up: its tariff, its zones, its local time, and its quote and surge.
package pricing

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/currency"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/service/fences"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/travel"
)

// Default names the tariff that applies wherever there is no other.
const Default = "default"

// Service is one node's entry to the tariffs. Reads come from the node's catalog.
type Service struct {
	Cache  *catalog.Cache
	Editor *catalog.Editor
	Fences *fences.Set
	Roads  *roads.Set
	// Require refuses a feature until the cluster is at a version.
	Require func(version dispatch.Version, feature string) error
	Host    *replica.Host
	Gauge   *Gauge
	// Keys sign quotes. There are none with no secret.
	Keys [][]byte

	counters counters
}

// AwaitLoaded returns once the node has the fences and maps that prices depend on.
func (s *Service) AwaitLoaded(ctx context.Context) error {
	return cmp.Or(s.Fences.AwaitLoaded(ctx), s.Roads.AwaitLoaded(ctx))
}

// Put sets a city's tariff. A key that is not empty makes a repeat of a recent call change nothing.
func (s *Service) Put(ctx context.Context, city, key string, tariff *fare.Tariff) error {
	if !tariff.Plain() {
		if err := s.Require(dispatch.Version2, "a tariff with a meter, classes, surcharges, dates, waiting, taxes, extras, rounding, surge or quote_ttl_s"); err != nil {
			return err
		}
	}
	entry := catalog.CityTariff{City: city, Tariff: tariff}
	encoded := wire.Marshal(entry)
	entry.Bytes = len(encoded)
	_, err := s.Editor.Change(ctx, catalog.Change{Token: catalog.TokenFor(key, "tariff "+string(encoded)), PutTariff: &entry})
	return err
}

// Delete removes a city's tariff. The key is as for Put.
func (s *Service) Delete(ctx context.Context, city, key string) error {
	_, err := s.Editor.Change(ctx, catalog.Change{Token: catalog.TokenFor(key, "untariff "+city), DeleteTariff: city})
	return err
}

// Get reads a city's own tariff.
func (s *Service) Get(city string) (*fare.Tariff, error) {
	if tariff := s.Cache.View().Tariff(city); tariff != nil {
		return tariff, nil
	}
	return nil, catalog.NoSuchTariff(city)
}

// List gives every tariff, in order of city. Do not change the slice.
func (s *Service) List() []catalog.CityTariff { return s.Cache.View().Tariffs }

// Terms gives the prices of a trip that is expected to start at a time, or nil
// if no tariff covers its pickup.
func (s *Service) Terms(r dispatch.Request, start time.Time) (*fare.Terms, error) {
	tariff := s.tariffAt(r.Pickup)
	if tariff == nil {
		return nil, nil
	}
	return s.TermsUnder(tariff, s.journey(r, start, tariff.HasRules()), start)
}

// TermsUnder gives the prices of a journey under a tariff, which need not be in force.
func (s *Service) TermsUnder(tariff *fare.Tariff, journey fare.Journey, start time.Time) (*fare.Terms, error) {
	terms, err := Retimed(tariff.Terms(journey), start)
	if err != nil {
		return nil, err
	}
	if s.Cache.Version() < dispatch.Version2 {
		return terms.Booked(), nil
	}
	if step := currency.Step(terms.Currency); step > 1 {
		terms.Step = step
	}
	return terms, nil
}

// tariffAt gives the tariff for a pickup, or nil.
func (s *Service) tariffAt(p geo.Point) *fare.Tariff {
	view := s.Cache.View()
	if len(view.Tariffs) == 0 {
		return nil
	}
	city, _ := s.Fences.CityAndShard(p)
	return cmp.Or(view.Tariff(city), view.Tariff(Default))
}

// Rerouted gives a trip's terms for a new way, at the prices that they have.
func (s *Service) Rerouted(terms *fare.Terms, r dispatch.Request, start time.Time) *fare.Terms {
	return terms.Rerouted(s.journey(r, start, terms.Rules != nil))
}

// journey adds up a trip's legs. Its Routing is ByRoad only if every leg's is.
func (s *Service) journey(r dispatch.Request, start time.Time, zoned bool) fare.Journey {
	values := s.Cache.View().Settings
	detour := values.DetourFactor
	if s.Cache.Version() < dispatch.Version2 { // every node must quote alike
		detour = 1
	}
	j := fare.Journey{
		Kind: string(cmp.Or(r.Kind, dispatch.Ride)), Pooled: r.Kind == dispatch.Pool, Cash: r.Card == nil && !r.OnAccount,
		Seats: max(r.Seats, 1), Tags: r.Requires, Stops: len(r.Stops),
	}
	var distanceM float64
	var timeMs int64
	points := r.Waypoints()
	for i, to := range points[1:] {
		legM, legMs := geo.DistanceM(points[i], to)*detour, travel.Travel(values).TimeMs(points[i], to)
		if len(s.Roads.Maps()) > 0 {
			route := s.Roads.Route(roads.Origin{Point: points[i]}, to, start.Add(time.Duration(timeMs)*time.Millisecond))
			if route.Routing == geo.ByRoad {
				legM, legMs = route.DistanceM, route.TimeMs
			}
			if i == 0 || j.Routing == geo.ByRoad {
				j.Routing = route.Routing
			}
		}
		distanceM, timeMs = distanceM+legM, timeMs+legMs
		if zoned {
			j.DropoffZones = append(j.DropoffZones, s.Zones(to)...)
		}
	}
	if j.DistanceM, j.DurationS = int64(math.Round(distanceM)), (timeMs+500)/1000; zoned {
		j.PickupZones = s.Zones(r.Pickup)
	}
	return j
}

// TimeZoneOf names the time zone of the city's tariff that covers most of some
// points, or else that of the default tariff, or else UTC.
func (s *Service) TimeZoneOf(points []geo.Point) string {
	view, zone := s.Cache.View(), "UTC"
	if tariff := view.Tariff(Default); tariff != nil {
		zone = tariff.TimeZone
	}
	votes := map[string]int{}
	for _, p := range points {
		city, _ := s.Fences.CityAndShard(p)
		if tariff := view.Tariff(city); tariff != nil {
			if votes[tariff.TimeZone]++; votes[tariff.TimeZone] > votes[zone] {
				zone = tariff.TimeZone
			}
		}
	}
	return zone
}

// Zones names the fences that hold a point, as LAYER/ID.
func (s *Service) Zones(p geo.Point) (names []string) {
	spot := fence.SpotAt(p)
	for _, layer := range s.Fences.List() {
		for _, f := range layer.Index.AppendAll(nil, spot) {
			names = append(names, layer.Name+"/"+f.ID)
		}
	}
	return names
}
