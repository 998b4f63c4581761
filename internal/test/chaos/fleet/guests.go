package fleet

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/audit"
)

const guestEvery = time.Second

// visitAsRider plays one rider after another, who takes a ride in each region's village and is then erased.
func (a *actor) visitAsRider(ctx context.Context) {
	for i := 0; a.pause(ctx, heartbeatEvery) && !a.fleet.quiescing.Load(); i++ {
		a.id = actorID("guest", i)
		settled := true
		for _, r := range a.fleet.regions {
			a.region, a.town = r.name, r.village
			trip := a.takeRide(ctx, nil)
			settled = settled && trip.Status.Ended() && trip.Review == nil // a held fare would defer the erasure
		}
		if settled {
			a.leave(ctx, audit.Person{Role: client.ByRider, ID: a.id})
		}
	}
}

// visitAsDriver plays one driver after another, whom a region claims where there is no rider, and who is then erased.
func (a *actor) visitAsDriver(ctx context.Context) {
	for i := 0; a.pause(ctx, 2*guestEvery) && !a.fleet.quiescing.Load(); i++ {
		a.id, a.region = actorID("temp", i), ""
		r := a.fleet.region(a.randomNode().region)
		a.region, a.town = r.name, client.Point{Lat: r.village.Lat + 0.5, Lng: r.village.Lng}
		person := audit.Person{Role: client.ByDriver, ID: a.id}
		if a.do(ctx, audit.Call{Op: audit.Appear, Person: person}).Succeeded() {
			a.leave(ctx, person)
		}
	}
}

// leave writes a profile in each region, and erases the person in one. Any other then writes again, often before it knows.
func (a *actor) leave(ctx context.Context, p audit.Person) {
	write := func(r *region) {
		key := a.newKey()
		a.do(ctx, audit.Call{Op: audit.WriteProfile, Person: p, Field: key, Key: key, Region: r.name})
	}
	for _, r := range a.fleet.regions {
		write(r)
	}
	if a.chance(0.5) {
		a.pause(ctx, guestEvery) // so that the writes have at times crossed, and at times not
	}
	eraser := a.fleet.regions[a.rand.IntN(len(a.fleet.regions))]
	a.retryUntilVerdict(ctx, audit.Call{Op: audit.Erase, Person: p, Region: eraser.name})
	for _, r := range a.fleet.regions {
		if r != eraser && a.chance(0.5) {
			write(r)
		}
	}
}
