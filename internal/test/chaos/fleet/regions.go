package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

const (
	// commuters is how many riders live in a village, when there are two regions.
	commuters  = 2
	pulseEvery = 150 * time.Millisecond
)

// Regions names the two sides of a border that runs through the middle of each town.
var Regions = []string{"west", "east"}

// region is what the fleet keeps for each cluster.
type region struct {
	name string
	// village is too far from the border for any of its trips to need the other region.
	village client.Point
	feed    feed
	// mapVersion is that of the last map that was acknowledged.
	mapVersion atomic.Uint64
}

func newRegions(two bool) (all []*region) {
	names := []string{""}
	if two {
		names = Regions
	}
	for _, name := range names {
		all = append(all, &region{name: name, village: client.Point{Lat: towns[0].Lat, Lng: towns[0].Lng + reach(name)/2}})
	}
	return all
}

// reach is how many degrees east of the border a region ends.
func reach(region string) float64 {
	if region == Regions[0] {
		return -1
	}
	return 1
}

// Area is the GeoJSON of one of Regions.
func Area(region string) []byte {
	var boxes []string
	for _, t := range towns {
		boxes = append(boxes, fmt.Sprintf("[[[%[1]v, %[3]v], [%[2]v, %[3]v], [%[2]v, %[4]v], [%[1]v, %[4]v], [%[1]v, %[3]v]]]", t.Lng, t.Lng+reach(region), t.Lat-1, t.Lat+1))
	}
	return fmt.Appendf(nil, `{"type": "MultiPolygon", "coordinates": [%s]}`, strings.Join(boxes, ", "))
}

// InlandDrivers are those of a region's village: one for a guest, and one for each commuter.
func InlandDrivers(region string) []string {
	ids := []string{region + "cabbie"}
	for i := 0; region != "" && i < commuters; i++ {
		ids = append(ids, actorID(region+"cabbie", i))
	}
	return ids
}

func (f *Fleet) region(name string) *region {
	return f.regions[slices.IndexFunc(f.regions, func(r *region) bool { return r.name == name })]
}

// nodesOf gives every node for "".
func (f *Fleet) nodesOf(region string) []node {
	nodes := *f.nodes.Load()
	if region == "" {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return n.region != region })
}

// settleVillage starts the people who call only their own region. Their trips show whether it works without the other.
func (f *Fleet) settleVillage(r *region) {
	for i, id := range InlandDrivers(r.name) {
		villager := actor{id: id, town: r.village, region: r.name, steady: true, inland: true, nodeIndex: i}
		f.spawnDriver(villager)
		if villager.id = actorID(r.name+"commuter", i-1); i > 0 {
			f.spawnRider(villager, (*actor).commute)
		}
	}
	if r.name != "" {
		f.spawn(actor{region: r.name}, (*actor).takePulse)
	}
}

func (a *actor) commute(ctx context.Context) {
	for a.pause(ctx, heartbeatEvery) && !a.fleet.quiescing.Load() {
		a.takeRide(ctx, a.card())
	}
}

// takeRide books a plain ride, and returns as follow does.
func (a *actor) takeRide(ctx context.Context, card *client.Card) client.Trip {
	request := &client.TripRequest{RiderID: a.id, Pickup: a.randomPoint(), Dropoff: a.randomPoint(), Payment: card}
	if trip := a.retryUntilVerdict(ctx, audit.Call{Op: audit.Request, Request: request}).Trip; trip != nil {
		return a.follow(ctx, trip.ID)
	}
	return client.Trip{}
}

func (a *actor) takePulse(ctx context.Context) {
	for a.pause(ctx, pulseEvery) && !a.fleet.quiescing.Load() {
		a.do(ctx, audit.Call{Op: audit.Pulse})
	}
}

// AddDriver starts a new driver, who first calls every region at once, and gives their id.
func (f *Fleet) AddDriver() string {
	id := actorID("newcomer", len(f.roster))
	f.roster = append(f.roster, id)
	f.spawn(actor{id: id, town: towns[len(f.roster)%len(towns)], steady: true, restless: true}, func(a *actor, ctx context.Context) {
		for _, r := range f.regions {
			n, at := f.nodesOf(r.name)[0], a.randomPoint()
			f.running.Go(func() { f.send(ctx, n, audit.Call{Op: audit.Heartbeat, DriverID: id}, at) })
		}
		a.drive(ctx)
	})
	return id
}

// ExpectLostShifts says that a reclaim or a recovery is about to give drivers an older shift.
// From then on, one who is shown as offline goes back on shift.
func (f *Fleet) ExpectLostShifts() { f.shiftsMayBeLost.Store(true) }
