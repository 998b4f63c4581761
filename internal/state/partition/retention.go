package partition

import (
	"bytes"
	"cmp"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
)

// A finished trip expires with its trail and its entries in the indexes. Its postings
// and its Summary stay, so balances, statements and reports are what they were.

// maxExpired bounds the trips in one command, and maxScanned those that are read for it.
const maxExpired = 256

// expiredTrip is a trip to delete, with the keys of its trail.
type expiredTrip struct {
	ID    string   `cbor:"1,keyasint"`
	Trail [][]byte `cbor:"2,keyasint,omitempty"`
}

// Expiry is one bounded step of deleting finished trips.
type Expiry struct {
	// Command is of Version3, or nil if the step has found nothing.
	Command []byte
	Trips   int
	// Next is where the next step begins, or empty after the last.
	Next string
}

// ExpireTrips looks, from an id on, for trips that had ended by cutoff and have no open money.
func (m *Machine) ExpireTrips(from string, cutoff, now int64) (step Expiry, err error) {
	if lacking, err := m.Unsummarized(); lacking != "" || err != nil {
		return step, err // reports still read the trips themselves
	}
	aheadFrom, aheadTo := m.misdated(cutoff, now)
	var expired []expiredTrip
	var failure error
	scanned, keys := 0, 0
	visit := func(key, value []byte) bool {
		if scanned++; scanned > maxScanned || len(expired) == maxExpired || keys >= maxPruned {
			step.Next = string(key[1:])
			return false
		}
		var t dispatch.Trip
		if t, failure = wire.Unmarshal[dispatch.Trip](value); failure != nil {
			return false
		}
		if at := t.History[len(t.History)-1].Received(); (at <= cutoff || aheadFrom < at && at <= aheadTo) && settled(&t) {
			e := expiredTrip{ID: t.ID}
			e.Trail, failure = m.trailKeys(t.ID)
			expired, keys = append(expired, e), keys+len(e.Trail)
		}
		return failure == nil
	}
	// An id has the time of its booking, by a clock that may have been ahead.
	for _, ids := range [][2]string{{from, firstIDAt(cutoff + 1)}, {max(from, firstIDAt(aheadFrom+1)), firstIDAt(aheadTo + 1)}} {
		if ids[0] < ids[1] && step.Next == "" && err == nil {
			err = cmp.Or(m.disk.Scan(key(keyFinishedTrip, ids[0]), key(keyFinishedTrip, ids[1]), visit), failure)
		}
	}
	if step.Trips = len(expired); expired != nil {
		step.Command = erasureCommand{Expire: expired}.encode()
	}
	return step, m.readError(err)
}

// settled is false too while the ledger lacks the trip's cash, which only the trip can supply.
func settled(t *dispatch.Trip) bool {
	return t.OpenMoney(dispatch.ByRider) == "" && t.UnpostedCash() == 0
}

func (m *Machine) trailKeys(tripID string) (keys [][]byte, err error) {
	prefix := trailPrefix(tripID)
	err = m.disk.Scan(prefix, afterPrefix(prefix), func(key, _ []byte) bool {
		keys = append(keys, bytes.Clone(key))
		return true
	})
	return keys, err
}

// expireTrips runs on the Raft loop. It looks again at each trip's money, which a tip or a refund may have opened.
func (d *draft) expireTrips(expired []expiredTrip) {
	for _, e := range expired {
		t := d.Trip(e.ID)
		if t == nil || !t.Status.Finished() || !settled(t) {
			continue
		}
		d.unindex(byRider, t.RiderID, t)
		d.unindex(byDriver, t.DriverID, t)
		d.unindex(byCity, t.City, t)
		d.unindex(byStatus, string(t.Status), t)
		d.unindex(byReview, string(t.ReviewStatus()), t)
		d.remove(append(e.Trail, key(keyFinishedTrip, t.ID))...)
	}
}
