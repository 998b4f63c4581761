package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch/fare"
)

// maxOpenTrips bounds all of one rider's open trips, deliveries and advance
// bookings included.
const maxOpenTrips = 1000

// Rider is the record at a rider's home.
type Rider struct {
	ID   string     `cbor:"1,keyasint"`
	Open []openTrip `cbor:"2,keyasint,omitempty"`
	// Denied holds the latest requests that were refused.
	Denied []Token `cbor:"3,keyasint,omitempty"`
}

// Empty reports whether the record says nothing, so that a Store may drop it.
func (r *Rider) Empty() bool { return len(r.Open) == 0 && len(r.Denied) == 0 }

// openTrip is what a rider's home knows of a trip that has not ended.
type openTrip struct {
	ID       string `cbor:"1,keyasint"`
	Kind     Kind   `cbor:"2,keyasint"`
	SearchAt int64  `cbor:"3,keyasint"` // when the search for a driver starts
	// RequestHash and the client's Key, if it gave one, are kept from Version2 on.
	RequestHash uint64 `cbor:"4,keyasint,omitempty"`
	Key         string `cbor:"5,keyasint,omitempty"`
	// DealHash is kept apart, since a second tap with a fresh quote is still a duplicate.
	DealHash uint64 `cbor:"210,keyasint,omitempty"`
}

// Receipt ties one of a rider's idempotency keys to the trip that it made.
type Receipt struct {
	TripID      string `cbor:"1,keyasint"`
	RequestHash uint64 `cbor:"2,keyasint"`
	At          int64  `cbor:"3,keyasint"`
	// Open says that the trip has not ended, so the key's retention has not begun.
	Open bool `cbor:"4,keyasint,omitempty"`
}

// Book asks the rider's home for a new trip.
type Book struct {
	// TripID is the id to use, unless Key has already made a trip. It is also the Key if the client gave none.
	TripID  string  `cbor:"1,keyasint"`
	Key     string  `cbor:"2,keyasint"`
	Request Request `cbor:"3,keyasint"`
	City    string  `cbor:"4,keyasint,omitempty"`
	// Call is random for each call, and the same in every copy of its command.
	Call         Token `cbor:"5,keyasint"`
	MaxOpenRides int   `cbor:"6,keyasint"`
	// Terms are nil with no tariff.
	Terms *fare.Terms `cbor:"41,keyasint,omitempty"`
	// NeedsTerms refuses a new booking that has none, since it would ride free.
	NeedsTerms bool `cbor:"42,keyasint,omitempty"`
	// DealHash stands for what the request said of its price, and is 0 if it said nothing.
	DealHash uint64 `cbor:"210,keyasint,omitempty"`
	// Unfit refuses a new booking whose price could not be settled, or that is for someone who is suspended.
	Unfit *Refusal `cbor:"211,keyasint,omitempty"`
	// DefaultCard is the rider's, if the Request asks for it and there is one.
	DefaultCard *Card `cbor:"220,keyasint,omitempty"`
}

func (s *step) book(b *Book) Result {
	riderID, hash := b.Request.RiderID, b.Request.hash()^b.DealHash
	if receipt := s.Receipt(riderID, b.Key); receipt != nil {
		if receipt.RequestHash != hash {
			return Result{Refusal: refuse(KeyReused, "this Idempotency-Key was already used for a different request")}
		}
		return Result{TripID: receipt.TripID}
	}

	card, noCard := chargeable(b.Request.Card, b.DefaultCard)
	if refusal := cmp.Or(b.Unfit, s.frozen(riderID, b.Request.NamedDriverID), noCard); refusal != nil {
		return Result{Refusal: refusal}
	}
	if b.NeedsTerms && b.Terms == nil {
		return Result{Refusal: refuse(NoTariff, "no tariff covers the pickup, so the trip could not be billed: set one for its city, or PUT /v1/tariffs/default")}
	}

	rider := *copyOr(s.Rider(riderID), Rider{ID: riderID})
	open := openTrip{ID: b.TripID, Kind: b.Request.Kind, SearchAt: b.Request.searchAt()}
	if s.version >= Version2 {
		if open.RequestHash, open.DealHash = hash^b.DealHash, b.DealHash; b.Key != b.TripID {
			open.Key = b.Key
		}
	}
	if refusal := rider.admit(open, b, s.now); refusal != nil {
		rider.Denied = remember(rider.Denied, b.Call)
		s.PutRider(&rider)
		return Result{Refusal: refusal}
	}
	rider.Open = with(rider.Open, open)
	s.PutRider(&rider)
	s.PutReceipt(riderID, b.Key, &Receipt{TripID: b.TripID, RequestHash: hash, At: s.now, Open: open.Key != ""})

	trip := &Trip{
		ID: b.TripID, Request: b.Request, City: b.City, Terms: b.Terms,
		CreatedAt: s.now, SearchFrom: max(s.now, b.Request.NotBefore()),
	}
	trip.Card = card
	status := Searching
	if open.SearchAt > s.now {
		status = Scheduled
	}
	s.change(trip, Change{Status: status, By: ByRider})
	s.send(Message{Type: MsgCreate, TripID: trip.ID, Trip: trip})
	return Result{TripID: trip.ID, Trip: trip}
}

func (r *Rider) admit(trip openTrip, b *Book, now int64) *Refusal {
	var rides []string
	for _, open := range r.Open {
		if trip.Key == "" && trip.RequestHash != 0 && open.RequestHash == trip.RequestHash {
			return refuse(DuplicateRequest, "the rider's trip %s is identical and still open; to book a second one, send an Idempotency-Key", open.ID)
		}
		if open.isRide(now) {
			rides = append(rides, open.ID)
		}
	}
	switch {
	case trip.isRide(now) && len(rides) > 0 && len(rides) >= b.MaxOpenRides:
		return refuse(TooManyOpenRides, "the rider is at the limit of open_rides_per_rider (%d); trip %s is still open", b.MaxOpenRides, rides[0])
	case len(r.Open) >= maxOpenTrips:
		return refuse(TooManyOpenRides, "the rider already has %d open trips, which is the limit", len(r.Open))
	case slices.Contains(r.Denied, b.Call):
		return refuse(TooManyOpenRides, "the rider had too many open rides when this request arrived")
	}
	return nil
}

// isRide reports whether the trip counts against a rider's open rides. Nobody
// sits in a delivery, and tomorrow's booking does not stop a ride today.
func (t openTrip) isRide(now int64) bool { return t.Kind != Delivery && t.SearchAt <= now }

func (s *step) closeTrip(m *Message) {
	stored := s.Rider(m.RiderID)
	if stored == nil {
		return
	}
	rider, closed := *stored, func(t openTrip) bool { return t.ID == m.TripID }
	if i := slices.IndexFunc(rider.Open, closed); i >= 0 && rider.Open[i].Key != "" {
		s.PutReceipt(rider.ID, rider.Open[i].Key, &Receipt{TripID: m.TripID, RequestHash: rider.Open[i].RequestHash ^ rider.Open[i].DealHash, At: s.now})
	}
	rider.Open = without(rider.Open, closed)
	s.PutRider(&rider)
}
