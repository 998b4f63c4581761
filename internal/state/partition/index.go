package partition

import (
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Finished trips are indexed by review, city and status, and by their rider and
// driver. Version 2 splits a person's index by status. Trips that ended before
// then stay in the unsplit one, so a list reads both.

var (
	pendingReviews   = indexPrefix(byReview, string(dispatch.ReviewPending))
	finishedStatuses = []dispatch.Status{dispatch.Completed, dispatch.Cancelled, dispatch.Unmatched}
)

func splitPrefix(field byte, person string, status dispatch.Status) []byte {
	return appendSized(appendSized([]byte{keyIndex, bySplit, field}, person), string(status))
}

// indexPeople runs with each command, since that command's version picks the index.
func (d *draft) indexPeople(t *dispatch.Trip) {
	add := func(field byte, person string) {
		switch {
		case person == "":
		case d.books.version >= dispatch.Version2:
			d.indexed = append(d.indexed, joined(splitPrefix(field, person, t.Status), t.ID))
		default:
			d.indexed = append(d.indexed, joined(indexPrefix(field, person), t.ID))
		}
	}
	add(byRider, t.RiderID)
	add(byDriver, t.DriverID)
}

func (d *draft) flushPeople(w replica.Writer) {
	for _, key := range d.indexed {
		w.Set(key, nil)
	}
}

func writeIndexes(w replica.Writer, t *dispatch.Trip) {
	for field, value := range map[byte]string{byReview: string(t.ReviewStatus()), byCity: t.City, byStatus: string(t.Status)} {
		if value != "" {
			w.Set(joined(indexPrefix(field, value), t.ID), nil)
		}
	}
	if t.Review != nil && t.Review.Status != dispatch.ReviewPending {
		w.Delete(joined(pendingReviews, t.ID))
	}
}

// prefixes is the narrowest set of key prefixes that holds the filter's finished trips.
func (f Filter) prefixes() [][]byte {
	ofPerson := func(field byte, person string) [][]byte {
		prefixes := [][]byte{indexPrefix(field, person)}
		for _, status := range finishedStatuses {
			if f.Status == "" || f.Status == status {
				prefixes = append(prefixes, splitPrefix(field, person, status))
			}
		}
		return prefixes
	}
	switch {
	case f.Status != "" && !slices.Contains(finishedStatuses, f.Status):
		return nil
	case f.Review != "":
		return [][]byte{indexPrefix(byReview, string(f.Review))}
	case f.RiderID != "":
		return ofPerson(byRider, f.RiderID)
	case f.DriverID != "":
		return ofPerson(byDriver, f.DriverID)
	case f.City != "":
		return [][]byte{indexPrefix(byCity, f.City)}
	case f.Status != "":
		return [][]byte{indexPrefix(byStatus, string(f.Status))}
	}
	return [][]byte{{keyFinishedTrip}}
}
