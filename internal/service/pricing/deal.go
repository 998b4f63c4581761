package pricing

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

// A quote holds for DefaultQuoteTTL unless its tariff says otherwise, and never for more than maxQuoteTTL.
const (
	DefaultQuoteTTL = 5 * time.Minute
	maxQuoteTTL     = 24 * time.Hour
)

// Deal is what a booking or an edit says of its price. It has a QuoteID or an Agreed price, not both.
type Deal struct {
	QuoteID  string         `cbor:"1,keyasint,omitempty"`
	Agreed   *int64         `cbor:"2,keyasint,omitempty"`
	Discount *fare.Discount `cbor:"3,keyasint,omitempty"`
}

// Hash tells one deal from another under an idempotency key. It is 0 for none.
func (d Deal) Hash() uint64 {
	if d == (Deal{}) {
		return 0
	}
	return xxhash.Sum64(wire.Marshal(d))
}

// Quote is a price that a booking can hold the cluster to.
type Quote struct {
	Terms *fare.Terms
	// ID is empty if it cannot be booked.
	ID        string
	ExpiresAt time.Time
}

// Stats are one node's.
type Stats struct {
	// Quotes counts those with an id, and Surged those of them with a factor.
	Quotes, Surged uint64
	// Honoured and Refused count the requests that named a quote.
	Honoured, Refused uint64
	// SurgeCells are under pressure, as counted SurgeAge ago. That is 0 while no tariff has surge.
	SurgeCells int
	SurgeAge   time.Duration
}

type counters struct{ quotes, surged, honoured, refused atomic.Uint64 }

// Stats reads the counters.
func (s *Service) Stats() Stats {
	c := &s.counters
	stats := Stats{Quotes: c.quotes.Load(), Surged: c.surged.Load(), Honoured: c.honoured.Load(), Refused: c.refused.Load()}
	stats.SurgeCells, stats.SurgeAge = s.Gauge.stats()
	return stats
}

func (s *Service) signer() signer { return signer{keys: s.Keys, cluster: s.Cache.View().Cluster} }

// Offer adds surge to a request's terms, and signs their price. One for a time that has passed gets neither.
func (s *Service) Offer(r dispatch.Request, terms *fare.Terms, now time.Time) Quote {
	tariff := s.tariffAt(r.Pickup)
	if tariff == nil || s.Cache.Version() < dispatch.Version2 || r.NotBefore() != 0 && r.NotBefore() < now.UnixMilli()-sameTimeMs {
		return Quote{Terms: terms}
	}
	surged := *terms
	surged.Surge = s.surgeFor(r, tariff, now)
	expiresAt := now.Add(cmp.Or(time.Duration(tariff.QuoteTTLS)*time.Second, DefaultQuoteTTL))
	t := newTicket(r, &surged, expiresAt.UnixMilli())
	if s.counters.quotes.Add(1); t.Price.Surge != 0 {
		s.counters.surged.Add(1)
	}
	return Quote{Terms: &surged, ID: s.signer().sign(t), ExpiresAt: expiresAt}
}

// Settle gives a request's terms, which may be nil, under a deal. Only a quote brings surge to them.
func (s *Service) Settle(r dispatch.Request, terms *fare.Terms, deal Deal, now time.Time) (*fare.Terms, *dispatch.Refusal) {
	switch {
	case deal == Deal{}:
		return terms, nil
	case terms == nil:
		return nil, refuse(dispatch.NoTariff, "no tariff covers the pickup, so the price has no currency: set one for its city, or PUT /v1/tariffs/default")
	}
	terms = new(*terms)
	terms.Discount = cmp.Or(deal.Discount, terms.Discount)
	if deal.Agreed != nil {
		return terms.Agreed(*deal.Agreed), nil
	}
	if deal.QuoteID == "" {
		return terms, nil
	}
	t, refusal := s.redeem(deal.QuoteID, r, terms, now.UnixMilli())
	if refusal != nil {
		s.counters.refused.Add(1)
		return nil, refusal
	}
	s.counters.honoured.Add(1)
	return t.lock(terms), nil
}

func (s *Service) redeem(id string, r dispatch.Request, terms *fare.Terms, now int64) (ticket, *dispatch.Refusal) {
	t, ok := s.signer().read(id)
	switch {
	case !ok:
		return t, refuse(dispatch.QuoteInvalid, "quote_id is not the id of a quote from this cluster")
	case now >= t.ExpiresAt:
		return t, refuse(dispatch.QuoteExpired, "the quote expired at %s: ask for a new one", time.UnixMilli(t.ExpiresAt).UTC().Format(time.RFC3339))
	case t.ExpiresAt > now+maxQuoteTTL.Milliseconds()+sameTimeMs:
		return t, refuse(dispatch.QuoteExpired, "the quote was made by a clock that has since been set back: ask for a new one")
	}
	if field := t.differs(r, terms.Discount, now); field != "" {
		return t, refuse(dispatch.QuoteMismatch, "%s differs from the quote's: send what was quoted, or ask for a new quote", field)
	}
	if t.Currency != terms.Currency {
		return t, refuse(dispatch.QuoteExpired, "the quote is in %s, and the tariff in %s: ask for a new one", t.Currency, terms.Currency)
	}
	return t, nil
}

// CheckShown refuses a request whose terms escape a surge, if its tariff says so.
func (s *Service) CheckShown(r dispatch.Request, terms *fare.Terms, deal Deal, now time.Time) *dispatch.Refusal {
	if terms == nil || terms.Flat != nil || deal.QuoteID != "" || terms.IsAgreed() {
		return nil
	}
	if tariff := s.tariffAt(r.Pickup); tariff != nil && tariff.Surge != nil && tariff.Surge.RequireQuote {
		if factor := s.surgeFor(r, tariff, now); factor > max(terms.Surge, fare.One) {
			return refuse(dispatch.QuoteRequired, "a surge of %v is in force at the pickup: show the rider a quote, and send its id as quote_id", float64(factor)/float64(fare.One))
		}
	}
	return nil
}

func refuse(code dispatch.Code, format string, args ...any) *dispatch.Refusal {
	return &dispatch.Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}
