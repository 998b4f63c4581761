package dispatch

import (
	"strconv"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// Kind is what a trip carries, and whether it may share a car.
type Kind string

// The kinds of trip. Pool riders share with each other, and so do orders.
const (
	Ride     Kind = "ride"
	Pool     Kind = "pool"
	Delivery Kind = "delivery"
)

// Valid reports whether k is one of the kinds.
func (k Kind) Valid() bool { return k == Ride || k == Pool || k == Delivery }

// Status is how far a trip has come.
type Status string

// The statuses, in the order that a trip runs through them.
const (
	Scheduled  Status = "scheduled"
	Searching  Status = "searching"
	Offered    Status = "offered"
	Accepted   Status = "accepted"
	Arrived    Status = "arrived"
	InProgress Status = "in_progress"
	Completed  Status = "completed"
	Cancelled  Status = "cancelled"
	Unmatched  Status = "unmatched"
)

// Finished reports whether a trip in this status will never change again.
func (s Status) Finished() bool { return s == Completed || s == Cancelled || s == Unmatched }

// Assigned reports whether a trip in this status is open and has a driver.
func (s Status) Assigned() bool {
	return s == Offered || s == Accepted || s == Arrived || s == InProgress
}

// Taken reports whether a trip in this status is open and its driver has accepted it.
func (s Status) Taken() bool { return s.Assigned() && s != Offered }

// Valid reports whether s is one of the statuses.
func (s Status) Valid() bool { return s == Scheduled || s == Searching || s.Assigned() || s.Finished() }

// Request is what a rider asks for.
type Request struct {
	RiderID  string    `cbor:"1,keyasint"`
	Kind     Kind      `cbor:"2,keyasint"`
	Pickup   geo.Point `cbor:"3,keyasint"`
	Dropoff  geo.Point `cbor:"4,keyasint"`
	Seats    int       `cbor:"5,keyasint"`
	Requires []string  `cbor:"6,keyasint,omitempty"` // tags that the vehicle must have
	PickupAt int64     `cbor:"7,keyasint,omitempty"` // 0 means as soon as possible
	// ReadyAt and DeliverBy are a delivery's, and optional.
	ReadyAt   int64 `cbor:"8,keyasint,omitempty"`
	DeliverBy int64 `cbor:"9,keyasint,omitempty"`
	// Card is nil for cash, and for a trip OnAccount, whose fare is owed until it is recorded as paid.
	Card      *Card `cbor:"60,keyasint,omitempty"`
	OnAccount bool  `cbor:"61,keyasint,omitempty"`
	// AccountID names the corporate account that a trip OnAccount is billed to, in place of its rider.
	AccountID string `cbor:"190,keyasint,omitempty"`

	Details  Details `cbor:"110,keyasint,omitzero"`
	Stops    []Via   `cbor:"111,keyasint,omitempty"`
	Metadata []Pair  `cbor:"112,keyasint,omitempty"` // sorted by key
	// NamedDriverID is who is offered the trip first.
	NamedDriverID string `cbor:"130,keyasint,omitempty"`
	// Hailed says that a Hail made the trip. Its Dropoff is its Pickup until a trail shows where it ended.
	Hailed bool `cbor:"131,keyasint,omitempty"`
}

// NotBefore is the earliest time for the pickup, or 0.
func (r Request) NotBefore() int64 { return max(r.PickupAt, r.ReadyAt) }

// Trip is the record of one request, from booking to its end.
type Trip struct {
	ID      string `cbor:"1,keyasint"`
	Request `cbor:"2,keyasint"`
	// Version starts at 1 and rises by one with each change of Status, edit and marked stop.
	Version   int64  `cbor:"3,keyasint"`
	Status    Status `cbor:"4,keyasint"`
	City      string `cbor:"5,keyasint,omitempty"` // empty outside every city
	CreatedAt int64  `cbor:"6,keyasint"`
	// DriverID is set from Offered on, and empty again if the trip returns to Searching.
	DriverID string `cbor:"7,keyasint,omitempty"`
	// Vehicle is the driver's, as it was at the offer. It is nil if the driver has none.
	Vehicle *Vehicle `cbor:"30,keyasint,omitempty"`
	// History is oldest first. Past 200 entries it keeps the first and the newest.
	History []Change `cbor:"8,keyasint"`
	// Candidates explain the latest attempt, or why the trip ended Unmatched.
	Candidates []Candidate `cbor:"20,keyasint,omitempty"`
	// Fare is nil until the trip ends, and for good with no tariff or nothing to pay.
	Fare *fare.Fare `cbor:"40,keyasint,omitempty"`
	// Terms are the prices at the booking, or nil with no tariff.
	Terms *fare.Terms `cbor:"41,keyasint,omitempty"`
	// WaitedMs is how long the car waited at the pickup, if the Terms price that.
	WaitedMs int64 `cbor:"170,keyasint,omitempty"`
	// Extras are oldest first.
	Extras []Extra `cbor:"171,keyasint,omitempty"`
	// Review is nil unless the fare was held back for an operator.
	Review *Review `cbor:"43,keyasint,omitempty"`
	// Payment is all that may change once the trip has ended, besides its Card and its Review's outcome.
	Payment Payment `cbor:"61,keyasint,omitzero"`

	// Ratings is nil until the first, which comes after the end.
	Ratings *Ratings `cbor:"220,keyasint,omitempty"`

	// Edits are the latest 50, oldest first.
	Edits []Edited `cbor:"110,keyasint,omitempty"`
	// Proof is the drop-off's.
	Proof *Proof `cbor:"111,keyasint,omitempty"`
	// Returning says that the booked drop-off has become the last stop, and the pickup the drop-off.
	Returning bool `cbor:"112,keyasint,omitempty"`
	// RiderErased and DriverErased say that the id is a pseudonym.
	RiderErased  bool `cbor:"240,keyasint,omitempty"`
	DriverErased bool `cbor:"241,keyasint,omitempty"`

	// The remaining fields are the rules' own; clients do not see them.

	Attempt Attempt `cbor:"9,keyasint"`
	// Assignment, while it is pending, asks for a second driver beside the Attempt's.
	Assignment *Assignment `cbor:"130,keyasint,omitempty"`
	// StartFactor is that of the Terms when the trip started.
	StartFactor fare.Ratio `cbor:"42,keyasint,omitempty"`
	// SearchFrom is when the search timeout began, or will begin, to run.
	SearchFrom int64 `cbor:"10,keyasint"`
	// Excluded drivers declined, cancelled or were replaced. Only an Assign gives them this trip again.
	Excluded []string `cbor:"11,keyasint,omitempty"`
	// Lapsed drivers did not answer, and are asked only when no other is left.
	// The one who lapsed longest ago is first.
	Lapsed []string `cbor:"12,keyasint,omitempty"`
	// Done and Denied hold the latest requests that succeeded and that were refused.
	Done   []Token `cbor:"13,keyasint,omitempty"`
	Denied []Token `cbor:"14,keyasint,omitempty"`
	// Revisions counts the versions that were no change of Status.
	Revisions int64 `cbor:"113,keyasint,omitempty"`
	// Proposal is an edit that waits for the answer of the driver's home.
	Proposal *Edit `cbor:"114,keyasint,omitempty"`
	// RetiredStopID is the highest id that a stop had before the last edit.
	RetiredStopID int     `cbor:"115,keyasint,omitempty"`
	Guesses       []guess `cbor:"116,keyasint,omitempty"`
}

// Change is one entry in a trip's history.
type Change struct {
	Status   Status `cbor:"1,keyasint"`
	At       int64  `cbor:"2,keyasint"`
	DriverID string `cbor:"3,keyasint,omitempty"` // on a return to Searching, the driver who left
	By       Party  `cbor:"4,keyasint"`
	Reason   string `cbor:"5,keyasint,omitempty"`
	Action   Action `cbor:"6,keyasint,omitempty"`  // empty unless a person's action caused it
	Actor    string `cbor:"85,keyasint,omitempty"` // the Act's
	// ReceivedAt is set if the driver reported the action later than At.
	ReceivedAt int64 `cbor:"7,keyasint,omitempty"`
}

// Received is when the cluster learnt of the change.
func (c Change) Received() int64 { return max(c.At, c.ReceivedAt) }

// Attempt is a trip's latest try at getting a driver.
type Attempt struct {
	Number   int          `cbor:"1,keyasint,omitempty"` // from 1; 0 before the first
	DriverID string       `cbor:"2,keyasint,omitempty"`
	State    AttemptState `cbor:"3,keyasint,omitempty"`
	// Since is when State was last set.
	Since int64 `cbor:"4,keyasint,omitempty"`
	// ExpiresAt is when the offer runs out.
	ExpiresAt int64 `cbor:"5,keyasint,omitempty"`
	// Joined says that the driver had other trips.
	Joined  bool    `cbor:"6,keyasint,omitempty"`
	Promise Promise `cbor:"7,keyasint,omitzero"`
	// Estimate is the matcher's.
	Estimate Estimate `cbor:"8,keyasint,omitzero"`
}

// AttemptState says what the driver's home has answered.
type AttemptState uint8

// The states of an attempt. Their numbers are stored and never change.
const (
	AttemptOver    AttemptState = 0 // there is none, or its Release has been sent
	AttemptPending AttemptState = 1 // Hold is sent and not yet answered
	AttemptHeld    AttemptState = 2 // the driver is held for this trip
	AttemptRefused AttemptState = 3 // the driver was not free
)

// Live reports whether the attempt holds its driver, or may yet.
func (a Attempt) Live() bool { return a.State == AttemptPending || a.State == AttemptHeld }

// Token identifies one request, so that a second copy of it changes nothing.
// Zero is no token.
type Token uint64

func offerID(tripID string, attempt int) string { return tripID + "-" + strconv.Itoa(attempt) }
