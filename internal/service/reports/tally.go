package reports

import (
	"cmp"
	"math"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// Tally is the figures of some trips. Tallies of different trips add up exactly.
type Tally struct {
	Requests  int64 `cbor:"1,keyasint,omitempty"`
	Completed int64 `cbor:"2,keyasint,omitempty"`
	Unmatched int64 `cbor:"3,keyasint,omitempty"`
	Held      int64 `cbor:"4,keyasint,omitempty"`
	// The cancellations, by who made them.
	ByRider    int64 `cbor:"5,keyasint,omitempty"`
	ByDriver   int64 `cbor:"6,keyasint,omitempty"`
	ByOperator int64 `cbor:"7,keyasint,omitempty"`
	BySystem   int64 `cbor:"8,keyasint,omitempty"`
	// WaitsS has every wait, since percentiles do not add up. In a Report it is sorted.
	WaitsS []uint32 `cbor:"9,keyasint,omitempty"`
	// Revenue has one entry for each currency, in alphabetical order.
	Revenue []Revenue `cbor:"10,keyasint,omitempty"`
}

// Revenue is the money of some trips in one currency.
type Revenue struct {
	Currency   string `cbor:"1,keyasint"`
	Fares      int64  `cbor:"2,keyasint,omitempty"` // of completed trips
	Fees       int64  `cbor:"3,keyasint,omitempty"` // of the others
	Commission int64  `cbor:"4,keyasint,omitempty"`
	Tips       int64  `cbor:"5,keyasint,omitempty"`
	Refunds    int64  `cbor:"6,keyasint,omitempty"`
	Waived     int64  `cbor:"7,keyasint,omitempty"`
}

// Net leaves out the tips, which are the drivers' own.
func (r Revenue) Net() int64 { return r.Fares + r.Fees - r.Refunds - r.Waived }

// Cancelled counts the cancellations by anyone.
func (t *Tally) Cancelled() int64 { return t.ByRider + t.ByDriver + t.ByOperator + t.BySystem }

// Ended counts the trips that are no longer open.
func (t *Tally) Ended() int64 { return t.Completed + t.Unmatched + t.Cancelled() }

// Wait is the shortest wait that so many percent of the waits do not exceed. There must be one.
func (t *Tally) Wait(percent int) int64 { return int64(t.WaitsS[(len(t.WaitsS)*percent+99)/100-1]) }

// sortWaits is a counting sort for the short waits, which in a large report are nearly all.
func sortWaits(waits []uint32) {
	counts, long := make([]int32, min(len(waits), 1<<16)), []uint32(nil)
	for _, wait := range waits {
		if wait < uint32(len(counts)) {
			counts[wait]++
		} else {
			long = append(long, wait)
		}
	}
	waits = waits[:0]
	for wait, count := range counts {
		for range count {
			waits = append(waits, uint32(wait))
		}
	}
	slices.Sort(long)
	copy(waits[len(waits):cap(waits)], long)
}

func (t *Tally) count(s *partition.Summary) {
	t.Requests++
	switch {
	case s.Status == dispatch.Completed:
		t.Completed++
	case s.Status == dispatch.Unmatched:
		t.Unmatched++
	case s.Status != dispatch.Cancelled:
	case s.EndedBy == dispatch.ByRider:
		t.ByRider++
	case s.EndedBy == dispatch.ByDriver:
		t.ByDriver++
	case s.EndedBy == dispatch.ByOperator:
		t.ByOperator++
	default:
		t.BySystem++
	}
	if s.Held {
		t.Held++
	}
	if s.WaitS != partition.NoWait {
		t.WaitsS = append(t.WaitsS, uint32(min(s.WaitS, math.MaxUint32)))
	}
	if s.Currency != "" {
		r := Revenue{Currency: s.Currency, Fares: s.Fare, Commission: s.Commission, Tips: s.Tipped, Refunds: s.Refunded, Waived: s.Waived}
		if s.Status != dispatch.Completed {
			r.Fares, r.Fees = 0, s.Fare
		}
		t.earn(r)
	}
}

func (t *Tally) add(more *Tally) {
	t.Requests += more.Requests
	t.Completed += more.Completed
	t.Unmatched += more.Unmatched
	t.Held += more.Held
	t.ByRider += more.ByRider
	t.ByDriver += more.ByDriver
	t.ByOperator += more.ByOperator
	t.BySystem += more.BySystem
	t.WaitsS = append(t.WaitsS, more.WaitsS...)
	for _, r := range more.Revenue {
		t.earn(r)
	}
}

func (t *Tally) earn(more Revenue) {
	i, found := slices.BinarySearchFunc(t.Revenue, more.Currency, func(r Revenue, currency string) int { return cmp.Compare(r.Currency, currency) })
	if !found {
		t.Revenue = slices.Insert(t.Revenue, i, more)
		return
	}
	r := &t.Revenue[i]
	r.Fares += more.Fares
	r.Fees += more.Fees
	r.Commission += more.Commission
	r.Tips += more.Tips
	r.Refunds += more.Refunds
	r.Waived += more.Waived
}
