package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// Hail starts a trip whose rider is already in the car. It is of Version2, and is
// applied at the driver's home, which so takes the hold and makes the trip in one
// commit. The rider's home has no part in it.
type Hail struct {
	DriverID string `cbor:"1,keyasint"`
	// Book has the driver's Key. Its Request's ends are both the car's position, and
	// its RiderID is empty for a rider who is unknown.
	Book Book `cbor:"2,keyasint"`
	// Unfit is the leader's finding that the driver cannot start a trip.
	Unfit *Refusal `cbor:"3,keyasint,omitempty"`
	Actor string   `cbor:"4,keyasint,omitempty"`
}

func (s *step) hail(c *Hail) Result {
	// No rider's id has a slash, so the keys of riders and drivers stay apart.
	b, owner := &c.Book, "driver/"+c.DriverID
	asked := b.Request
	asked.Pickup, asked.Dropoff = geo.Point{}, geo.Point{} // the car moves between retries
	if receipt := s.Receipt(owner, b.Key); receipt != nil {
		if receipt.RequestHash != asked.hash() {
			return Result{Refusal: refuse(KeyReused, "this Idempotency-Key was already used for a different request")}
		}
		return Result{TripID: receipt.TripID}
	}
	if refusal := s.frozen(b.Request.RiderID, c.DriverID); refusal != nil {
		return Result{Refusal: refusal}
	}
	d := s.editDriver(c.DriverID)
	card, noCard := chargeable(b.Request.Card, b.DefaultCard)
	if refusal := cmp.Or(s.checkResidence(d), c.check(d), noCard); refusal != nil {
		d.Denied = remember(d.Denied, b.Call)
		s.PutDriver(d)
		return Result{Refusal: refusal}
	}
	if s.hailedElsewhere(d, b) {
		return Result{Refusal: refuse(DuplicateRequest, "this Idempotency-Key has already started a trip, in another region: it is in the driver's list of trips")}
	}
	s.PutReceipt(owner, b.Key, &Receipt{TripID: b.TripID, RequestHash: asked.hash(), At: s.now})

	t := &Trip{
		ID: b.TripID, Request: b.Request, City: b.City, Terms: b.Terms.Hailed(d.Tags()), CreatedAt: s.now, SearchFrom: s.now,
		DriverID: d.ID, Vehicle: d.Vehicle, Attempt: Attempt{Number: 1, DriverID: d.ID, State: AttemptHeld, Since: s.now, ExpiresAt: s.now},
	}
	t.RiderID, t.Hailed, t.Card = cmp.Or(t.RiderID, t.ID), true, card
	s.change(t, Change{Status: InProgress, By: ByDriver, Action: Start, Actor: c.Actor})
	s.send(Message{Type: MsgCreate, TripID: t.ID, Trip: t})

	h := t.newHold(t.Attempt)
	h.Stage, h.BoardedAt = InProgress, s.now
	d.Holds = []Hold{*h}
	d.resume()
	s.putPlan(d)
	return Result{TripID: t.ID, Trip: t}
}

func (c *Hail) check(d *Driver) *Refusal {
	switch refusal := cmp.Or(d.Obstacle(d.ID, c.Book.Request.Seats, nil), c.Unfit); {
	case refusal != nil:
		return refusal
	case len(d.Holds) > 0:
		return refuse(DriverBusy, "driver %q has trip %s", d.ID, d.Holds[0].TripID)
	case c.Book.NeedsTerms && c.Book.Terms == nil:
		return refuse(NoTariff, "no tariff covers the car's position, so the trip could not be billed: set one for its city, or PUT /v1/tariffs/default")
	case slices.Contains(d.Denied, c.Book.Call):
		return refuse(DriverBusy, "driver %q could not start a trip when this request arrived", d.ID)
	}
	return nil
}

// Hailed reports whether the driver, who may be nil, is on a street hail. Nothing
// can be planned after it, so it is the driver's only trip.
func (d *Driver) Hailed() bool { return d != nil && len(d.Holds) > 0 && d.Holds[0].Hailed }

// hailEnd is the last place where the trail shows a hailed trip's car, or nil.
func (t *Trip) hailEnd(trail []fare.Fix, end int64) *geo.Point {
	ride, _ := t.Ride(trail, end)
	if _, last, ok := fare.Ends(ride.Trail(trail)); ok {
		return &last.Point
	}
	return nil
}

// metered prices a hailed trip, or gives nil if its trail shows no drive. With no
// quote to fall back on, a trail with gaps is billed for as much as it shows.
func (t *Trip) metered(terms *fare.Terms, end int64, e Evidence) *fare.Fare {
	_, reading, terms := t.measure(terms, end, e)
	factor, ended := terms.Factor, t.hailEnd(e.Trail, end)
	if reading.DistanceM <= goesNowhereM || ended == nil {
		return nil
	}
	if seenAtEnd := len(fare.TrackOf(e.Trail).Between(end-absentMs, end)) > 0; terms.Rules != nil && (reading.Flaw == "" || seenAtEnd) {
		terms = terms.Between(e.Zones(t.Pickup), e.Zones(*ended))
	}
	if reading.Flaw != "" {
		return terms.Seen(reading, factor)
	}
	return terms.Metered(&reading, factor)
}
