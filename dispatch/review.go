package dispatch

import "slices"

// NotForReview refuses a Decide for a trip whose fare waits for nobody.
const NotForReview Code = "not_for_review"

// NoQuote refuses a Decide that would charge the quote of a trip that has none.
const NoQuote Code = "no_quote"

// ReviewStatus says what has become of a fare that was held back.
type ReviewStatus string

// The statuses of a review.
const (
	ReviewPending ReviewStatus = "pending"
	ReviewCharged ReviewStatus = "charged"
	ReviewWaived  ReviewStatus = "waived"
)

// Review belongs to a completed trip whose car was never at the pickup, whose end a
// recovery lost, or during which the clock jumped. While it is pending, the trip has
// no fare, and nothing is posted or charged.
type Review struct {
	Status ReviewStatus `cbor:"1,keyasint"`
	// The rest is the decision's.
	At     int64  `cbor:"2,keyasint,omitempty"`
	Actor  string `cbor:"3,keyasint,omitempty"`
	Reason string `cbor:"4,keyasint,omitempty"`
}

// Decide is an operator's verdict on a Review, in the trip's partition.
type Decide struct {
	TripID string `cbor:"1,keyasint"`
	Token  Token  `cbor:"2,keyasint"`
	Waive  bool   `cbor:"3,keyasint,omitempty"`
	// Amount is what to charge. Zero means the quote.
	Amount int64  `cbor:"4,keyasint,omitempty"`
	Actor  string `cbor:"5,keyasint,omitempty"`
	Reason string `cbor:"6,keyasint,omitempty"`
}

// ReviewStatus is empty for a trip whose fare was never held back.
func (t *Trip) ReviewStatus() ReviewStatus {
	if t.Review == nil {
		return ""
	}
	return t.Review.Status
}

func (s *step) decide(d *Decide) Result {
	t := s.editTrip(d.TripID)
	switch {
	case t == nil:
		return Result{Refusal: refuse(TripNotFound, "there is no trip %s", d.TripID)}
	case slices.Contains(t.Done, d.Token):
		return Result{Trip: t}
	case t.Review == nil:
		return Result{Refusal: refuse(NotForReview, "the trip's fare is not held for review")}
	case t.Review.Status != ReviewPending:
		return Result{Refusal: refuse(NotForReview, "the trip's fare has already been %s", t.Review.Status)}
	case t.Hailed && !d.Waive && d.Amount == 0:
		return Result{Refusal: refuse(NoQuote, "a street hail has no quote, so amount must say what to charge")}
	}
	t.Done = remember(t.Done, d.Token)
	t.Review = &Review{Status: ReviewCharged, At: s.now, Actor: d.Actor, Reason: d.Reason}
	switch {
	case d.Waive:
		t.Review.Status = ReviewWaived
	case d.Amount > 0:
		t.Fare = t.Terms.With(t.incurred(nil)).Set(d.Amount)
	default:
		t.Fare = t.Terms.With(t.incurred(nil)).Quote()
	}
	s.actAs(d.Actor)
	s.post(t)
	s.announceDecision(t)
	s.PutTrip(t)
	return Result{Trip: t}
}
