package dispatch

import (
	"cmp"
	"slices"
)

// Slot is where a trip's stops go in a busy driver's plan. The zero Slot is for
// a driver who has no trip.
type Slot struct {
	// PlanVersion is that of the plan that the matcher saw.
	PlanVersion uint64 `cbor:"1,keyasint,omitempty"`
	// Pickup and Dropoff are positions in the new plan.
	Pickup  int `cbor:"2,keyasint,omitempty"`
	Dropoff int `cbor:"3,keyasint,omitempty"`
}

// Promise is what a trip that joins the same plan later must leave intact. A
// zero field promises nothing.
type Promise struct {
	PickupBy     int64 `cbor:"1,keyasint,omitempty"`
	DropoffBy    int64 `cbor:"2,keyasint,omitempty"`
	MaxOnBoardMs int64 `cbor:"3,keyasint,omitempty"`
}

// Board asks the driver's home whether a trip may start now, and if so keeps its
// seats from then on. Only the home sees all of a driver's trips, so only it can
// judge a start that is out of the plan's order.
type Board struct {
	DriverID string `cbor:"1,keyasint"`
	TripID   string `cbor:"2,keyasint"`
	Attempt  int    `cbor:"3,keyasint"`
}

// Plan lists the remaining stops of all the driver's holds, an open offer's too,
// in driving order.
func (d *Driver) Plan() []Stop {
	if d == nil || len(d.Holds) == 0 {
		return nil
	}
	plan := make([]Stop, 0, 2*len(d.Holds))
	for _, h := range d.Holds {
		if h.Stage != InProgress {
			plan = append(plan, Stop{TripID: h.TripID, Type: PickupStop, Point: h.Pickup})
		}
		for i := range h.Stops {
			plan = append(plan, Stop{TripID: h.TripID, Type: ViaStop, Point: h.Stops[i].Point, Via: &h.Stops[i]})
		}
		plan = append(plan, Stop{TripID: h.TripID, Type: DropoffStop, Point: h.Dropoff})
	}
	slices.SortStableFunc(plan, func(a, b Stop) int { return cmp.Compare(*d.rank(a), *d.rank(b)) })
	return plan
}

// Stops is the part of the Plan that the driver has accepted.
func (d *Driver) Stops() []Stop {
	return slices.DeleteFunc(d.Plan(), func(s Stop) bool { return d.Hold(s.TripID).Stage == Offered })
}

// Hold is the driver's hold for a trip, or nil.
func (d *Driver) Hold(tripID string) *Hold {
	for i := 0; d != nil && i < len(d.Holds); i++ {
		if d.Holds[i].TripID == tripID {
			return &d.Holds[i]
		}
	}
	return nil
}

// aboard reports whether the trip takes up its seats now.
func (h Hold) aboard() bool { return h.Stage == InProgress || h.BoardedAt != 0 }

func (d *Driver) rank(s Stop) *int {
	if s.Type == PickupStop {
		return &d.Hold(s.TripID).PickupRank
	}
	return &d.Hold(s.TripID).DropoffRank
}

func (d *Driver) reorder(plan []Stop) {
	for i, s := range plan {
		*d.rank(s) = i
	}
}

// take adds a hold to a copy of a driver, and reports whether it may be stored.
func (d *Driver) take(h Hold, at Slot) bool {
	if !d.Fits(h.Seats, h.Requires) {
		return false
	}
	if at == (Slot{}) {
		free := d.Available()
		d.Holds = append(d.Holds, h)
		return free
	}
	plan := d.Plan()
	if at.PlanVersion != d.PlanVersion || !d.mayAdd(h) || at.Pickup < 0 || at.Dropoff <= at.Pickup || at.Dropoff > len(plan)+1 {
		return false
	}
	plan = slices.Insert(plan, at.Pickup, Stop{TripID: h.TripID, Type: PickupStop})
	plan = slices.Insert(plan, at.Dropoff, Stop{TripID: h.TripID, Type: DropoffStop})
	d.Holds = append(d.Holds, h)
	d.reorder(plan)
	return d.drivable()
}

// mayAdd reports whether the trip can share with the driver's others, or follow
// the one in progress.
func (d *Driver) mayAdd(h Hold) bool {
	if d.OffDuty() || d.Hold(h.TripID) != nil || d.Deciding() || d.Hailed() || d.reserved() {
		return false
	}
	if !slices.ContainsFunc(d.Holds, func(other Hold) bool { return !h.sharesWith(other) }) {
		return true
	}
	current := d.Holds[0]
	return len(d.Holds) == 1 && current.Stage == InProgress && (current.Kind == Delivery) == (h.Kind == Delivery)
}

func (h Hold) sharesWith(other Hold) bool { return h.Kind != Ride && h.Kind == other.Kind }

// drivable reports whether, on every leg, those on board have seats and may share.
func (d *Driver) drivable() bool {
	aboard := without(d.Holds, func(h Hold) bool { return !h.aboard() })
	for _, s := range d.Plan() {
		seats := 0
		for i, h := range aboard {
			if seats += max(h.Seats, h.Reserved); seats > d.Seats() || i > 0 && !h.sharesWith(aboard[0]) {
				return false
			}
		}
		if h := d.Hold(s.TripID); s.Type == DropoffStop {
			aboard = slices.DeleteFunc(aboard, func(other Hold) bool { return other.TripID == h.TripID })
		} else if s.Type == PickupStop && !h.aboard() {
			aboard = append(aboard, *h)
		}
	}
	return true
}

func (s *step) board(b *Board) Result {
	d := s.editDriver(b.DriverID)
	h := d.Hold(b.TripID)
	if h == nil || h.Attempt != b.Attempt || h.aboard() {
		return Result{} // with no hold the attempt is over, and the trip will refuse the start
	}
	h.BoardedAt, h.PickupRank, h.Alone = s.now, -1, h.Kind == Delivery && s.version >= Version2

	// A driver who follows the accepted stops is in the right: an open offer gives way.
	offer := slices.IndexFunc(d.Holds, func(h Hold) bool { return h.Stage == Offered && !h.aboard() })
	displaced := offer >= 0 && !d.drivable()
	if displaced {
		plan, id := d.Plan(), d.Holds[offer].TripID
		others := without(plan, func(s Stop) bool { return s.TripID == id })
		d.reorder(append(others, without(plan, func(s Stop) bool { return s.TripID != id })...))
	}
	if !d.drivable() {
		stored := s.Driver(d.ID)
		next := stored.Plan()[0]
		return Result{Driver: stored, Refusal: refuse(OutOfOrder, "the car has no room for this trip yet: the next stop is the %s of trip %s", next.Type, next.TripID)}
	}
	if displaced && d.Holds[offer].onOffer() {
		h := &d.Holds[offer]
		h.Withdrawn = true
		s.send(Message{Type: msgWithdraw, TripID: h.TripID, Attempt: h.Attempt, DriverID: d.ID, Reason: reasonPlanChanged})
	}
	s.putPlan(d)
	return Result{}
}

// noteSharing clears Alone once another trip is on board too, or is to be picked up on the way.
func (d *Driver) noteSharing() {
	for i, h := range d.Holds {
		d.Holds[i].Alone = h.Alone && !slices.ContainsFunc(d.Holds, func(other Hold) bool {
			return other.TripID != h.TripID && (other.aboard() || other.Stage == Accepted && other.PickupRank < h.DropoffRank)
		})
	}
}

// MustBoard reports whether the action is a start that would succeed but for a
// Board. A plain ride that was given to a free driver needs none, since nothing
// can be put ahead of it.
func (a *Act) MustBoard(t *Trip) bool {
	return a.Action == Start && (t.Kind != Ride || t.Attempt.Joined) && a.Boarded != t.Attempt.Number &&
		!slices.Contains(t.Done, a.Token) && a.check(t, 0) == nil
}
