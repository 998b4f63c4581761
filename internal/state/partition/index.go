package partition

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Finished trips are indexed by review and status, and by rider, driver and city.
// Version 2 splits those three by status. Trips that ended before then stay in
// the unsplit index, so a list reads both.

var pendingReviews = indexPrefix(byReview, string(dispatch.ReviewPending))

func splitPrefix(field byte, value string, status dispatch.Status) []byte {
	return appendSized(appendSized([]byte{keyIndex, bySplit, field}, value), string(status))
}

// index runs with each command, since that command's version picks the keys.
func (d *draft) index(t *dispatch.Trip) {
	add := func(field byte, value string) {
		switch {
		case value == "":
		case d.books.version >= dispatch.Version2:
			d.indexed = append(d.indexed, joined(splitPrefix(field, value, t.Status), t.ID))
		default:
			d.indexed = append(d.indexed, joined(indexPrefix(field, value), t.ID))
		}
	}
	add(byRider, t.RiderID)
	add(byDriver, t.DriverID)
	add(byCity, t.City)
}

// unindex takes a finished trip out of one index, whichever version put it there.
func (d *draft) unindex(field byte, value string, t *dispatch.Trip) {
	if value != "" {
		d.remove(joined(indexPrefix(field, value), t.ID), joined(splitPrefix(field, value, t.Status), t.ID))
	}
}

func (d *draft) flushIndex(w replica.Writer) {
	for _, key := range d.indexed {
		w.Set(key, nil)
	}
}

func indexStatuses(w replica.Writer, t *dispatch.Trip) {
	w.Set(joined(indexPrefix(byStatus, string(t.Status)), t.ID), nil)
	if t.Review == nil {
		return
	}
	w.Set(joined(indexPrefix(byReview, string(t.Review.Status)), t.ID), nil)
	if t.Review.Status != dispatch.ReviewPending {
		w.Delete(joined(pendingReviews, t.ID))
	}
}

// prefixes is the narrowest set of key prefixes that holds the filter's finished trips.
func (f Filter) prefixes() [][]byte {
	split := func(field byte, value string) [][]byte {
		prefixes := [][]byte{indexPrefix(field, value)}
		for _, status := range []dispatch.Status{dispatch.Completed, dispatch.Cancelled, dispatch.Unmatched} {
			if f.Status == "" || f.Status == status {
				prefixes = append(prefixes, splitPrefix(field, value, status))
			}
		}
		return prefixes
	}
	switch {
	case f.Status != "" && !f.Status.Finished():
		return nil
	case f.Review != "":
		return [][]byte{indexPrefix(byReview, string(f.Review))}
	case f.RiderID != "":
		return split(byRider, f.RiderID)
	case f.DriverID != "":
		return split(byDriver, f.DriverID)
	case f.City != "":
		return split(byCity, f.City)
	case f.Status != "":
		return [][]byte{indexPrefix(byStatus, string(f.Status))}
	}
	return [][]byte{{keyFinishedTrip}}
}
