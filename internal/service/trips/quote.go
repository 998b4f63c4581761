package trips

import (
	"cmp"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/service/pricing"
)

// Offer makes a request's terms a quote that a booking can name.
func (s *Service) Offer(r dispatch.Request, terms *fare.Terms) (pricing.Quote, error) {
	if s.config.Host.ClockWrong() { // it would date the expiry
		return pricing.Quote{}, errClockWrong
	}
	return s.config.Pricing.Offer(normalized(r), terms, s.config.Host.Now()), nil
}

func (s *Service) checkDeal(deal pricing.Deal) error {
	switch {
	case deal == pricing.Deal{}:
		return nil
	case deal.QuoteID != "" && deal.Agreed != nil:
		return fault.InvalidField("give quote_id or agreed_price, not both")
	}
	return s.config.Machines.Require(dispatch.Version2, "a quote_id, an agreed_price or a discount")
}

// settle applies a deal to a booking. Only the rider's home may refuse it, since it may be
// the retry of one that was taken before its quote expired.
func (s *Service) settle(b *dispatch.Book, deal pricing.Deal, now time.Time) {
	if s.config.Pricing == nil {
		return
	}
	b.DealHash = deal.Hash()
	b.Terms, b.Unfit = s.config.Pricing.Settle(b.Request, b.Terms, deal, now)
	b.Unfit = cmp.Or(b.Unfit, s.config.Pricing.CheckShown(b.Request, b.Terms, deal, now))
}

// resettle ends a fixed price that an edit has outdated, and applies the edit's own deal.
func (s *Service) resettle(t *dispatch.Trip, c *dispatch.Edit, deal pricing.Deal, now time.Time) (refusal *dispatch.Refusal) {
	if s.config.Pricing == nil {
		return nil
	}
	if deal.QuoteID != "" && t.Status == dispatch.InProgress { // a quote knows nothing of the way so far
		return &dispatch.Refusal{Code: dispatch.WrongState, Detail: "cannot change quote_id of a trip that is in_progress"}
	}
	if c.By == dispatch.ByRider && t.Terms.IsAgreed() && (deal.QuoteID != "" || !t.KeepsAgreement(c.Request)) { // it would be a way round the price
		return &dispatch.Refusal{Code: dispatch.WrongState, Detail: "the price is agreed, so only a backend or an operator can change the route, seats, requires or quote_id"}
	}
	if t.Hailed && deal.Agreed != nil {
		return &dispatch.Refusal{Code: dispatch.WrongState, Detail: "a street hail is metered, and takes no agreed_price"}
	}
	if c.Terms, refusal = s.config.Pricing.Settle(c.Request, t.Edited(c.Request, c.City, c.Terms), deal, now); refusal != nil {
		return refusal
	}
	if c.By == dispatch.ByRider && deal.QuoteID != "" && t.Status.Taken() && shedsSurge(t.Terms, c.Terms) {
		return &dispatch.Refusal{Code: dispatch.WrongState, Detail: "a driver accepted the trip at its surge, so only a backend or an operator can give it a quote_id with a lower one"}
	}
	if deal.QuoteID != "" {
		c.Fields = append(c.Fields, "quote_id")
	}
	if deal.Agreed != nil {
		c.Fields = append(c.Fields, "agreed_price")
	}
	if deal.Discount != nil {
		c.Fields = append(c.Fields, "discount")
	}
	wasFlat := t.Terms != nil && t.Terms.Flat != nil && t.Status != dispatch.InProgress // so it was booked with no surge
	if wasFlat || c.Request.Pickup != t.Pickup || c.Request.NotBefore() != t.NotBefore() {
		return s.config.Pricing.CheckShown(c.Request, c.Terms, deal, now)
	}
	return nil
}

func shedsSurge(was, terms *fare.Terms) bool {
	return was != nil && terms.Flat == nil && max(terms.Surge, fare.One) < was.Surge
}
