package match

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// Revision is what becomes of a car's plan when one of its trips is edited.
type Revision struct {
	// Broken is the first stop of another trip whose promise the edit breaks, by LateMs, or nil.
	Broken *Stop
	LateMs int64
	// Promise and Estimate are the edited trip's.
	Promise  dispatch.Promise
	Estimate dispatch.Estimate
}

// Revise compares a car's plan with its stops after an edit of the request's trip. As in
// a round, a promise that is broken already must only get no worse.
func Revise(o Options, now int64, car Car, edited []Stop, r Request) (revision Revision) {
	before := newPlan(o.Travel, now, &car)
	car.Stops = edited
	after := newPlan(o.Travel, now, &car)
	for i, l := range after {
		if l.TripID == r.TripID {
			revision.promise(o, after, i, r)
			continue
		}
		was := before[slices.IndexFunc(before, func(b leg) bool { return b.TripID == l.TripID && b.Type == l.Type })]
		lateMs := l.at - was.by
		if l.MaxOnBoardMs != 0 {
			lateMs = max(lateMs, after.onBoardMs(i)-was.maxOnBoardMs)
		}
		if lateMs > 0 && revision.Broken == nil {
			revision.Broken, revision.LateMs = l.Stop, lateMs
		}
	}
	return revision
}

// promise renews what was promised about stop i, which is the edited trip's own.
func (v *Revision) promise(o Options, p plan, i int, r Request) {
	switch l := p[i]; l.Type {
	case dispatch.PickupStop:
		if v.Estimate.PickupAt = l.at; l.By != 0 {
			v.Promise.PickupBy = l.by
		}
	case dispatch.DropoffStop:
		v.Estimate.DropoffAt = l.at
		switch r.Kind {
		case dispatch.Pool:
			v.Promise.MaxOnBoardMs = max(int64(float64(o.Travel.TimeMs(r.Pickup, r.Dropoff))*(1+o.PoolMaxDetour)), p.onBoardMs(i), 1)
		case dispatch.Delivery:
			v.Promise.DropoffBy = max(cmp.Or(r.DeliverBy, l.at+orderSlackMs), l.at)
		}
	}
}
