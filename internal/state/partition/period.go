package partition

import (
	"math"

	"github.com/hailring/hailring/dispatch"
)

// Period selects the trips that were made from From until before To. A zero end is open.
type Period struct {
	From int64 `cbor:"1,keyasint,omitempty"`
	To   int64 `cbor:"2,keyasint,omitempty"`
}

// Holds goes by the time of creation, unless a wrong clock has put that far from
// the time in the trip's id. So a period is one range of ids, and each trip is in one period.
func (p Period) Holds(tripID string, createdAt int64) bool {
	return p == (Period{}) || p.includes(periodTime(tripID, createdAt))
}

func (p Period) includes(at int64) bool {
	return (p.From == 0 || at >= p.From) && (p.To == 0 || at < p.To)
}

func periodTime(tripID string, createdAt int64) int64 {
	id, _ := ParseTripID(tripID, math.MaxInt)
	return min(max(createdAt, id.TimeMs-dispatch.MaxAheadMs), id.TimeMs+dispatch.MaxAheadMs)
}

// IDs gives the range, from first until before end, of the ids that the period may hold.
func (p Period) IDs() (first, end string) {
	if end = afterEveryID; p.To != 0 {
		end = firstIDAt(p.To + dispatch.MaxAheadMs)
	}
	return firstIDAt(p.From - dispatch.MaxAheadMs), end
}

func firstIDAt(ms int64) string { return TripID{TimeMs: min(max(ms, 0), 1<<48-1)}.String() }
