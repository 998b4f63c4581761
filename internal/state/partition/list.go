package partition

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/dispatch"
)

// maxScanned bounds how many finished trips one List reads from each index.
const maxScanned = 2000

// afterEveryID sorts after any trip id.
const afterEveryID = "~"

// Filter selects trips. An empty field matches any.
type Filter struct {
	Status   dispatch.Status       `cbor:"1,keyasint,omitempty"`
	City     string                `cbor:"2,keyasint,omitempty"`
	RiderID  string                `cbor:"3,keyasint,omitempty"`
	DriverID string                `cbor:"4,keyasint,omitempty"`
	Review   dispatch.ReviewStatus `cbor:"5,keyasint,omitempty"`
	// Period is unknown to a node of dispatch.Version1, so check its answer.
	Period Period `cbor:"6,keyasint,omitzero"`
}

// Page is a run of the matching trips, newest first.
type Page struct {
	Trips []*dispatch.Trip `cbor:"1,keyasint,omitempty"`
	// Floor is empty if no older trip matches. Otherwise the page is complete
	// down to this id, and the next one starts before it.
	Floor string `cbor:"2,keyasint,omitempty"`
}

func (f Filter) matches(t *dispatch.Trip) bool {
	return cmp.Or(f.Status, t.Status) == t.Status && cmp.Or(f.City, t.City) == t.City &&
		cmp.Or(f.RiderID, t.RiderID) == t.RiderID && (f.DriverID == "" || f.DriverID == cmp.Or(t.DriverID, t.Awaits())) &&
		cmp.Or(f.Review, t.ReviewStatus()) == t.ReviewStatus() && f.Period.Holds(t.ID, t.CreatedAt)
}

// List returns up to limit trips with ids before the given one, or the newest
// if that is empty. A page may be short, or empty, and still have a Floor.
func (m *Machine) List(f Filter, before string, limit int) (Page, error) {
	first, end := f.Period.IDs()
	if before = min(cmp.Or(before, end), end); before <= first {
		return Page{}, m.readError(nil)
	}

	// Memory first: a trip that ends meanwhile is then seen twice, not missed.
	var open Page
	if !f.Status.Finished() {
		open.Trips, _ = m.OpenTrips()
		open.Trips = slices.DeleteFunc(open.Trips, func(t *dispatch.Trip) bool { return t.ID >= before || !f.matches(t) })
	}
	pages := []Page{open}
	for _, prefix := range f.prefixes() {
		page, err := m.listFinished(f, prefix, first, before, limit)
		if err != nil {
			return Page{}, m.readError(err)
		}
		pages = append(pages, page)
	}
	return Merge(pages, limit), m.readError(nil)
}

func (m *Machine) listFinished(f Filter, prefix []byte, first, before string, limit int) (Page, error) {
	var page Page
	// In steps, so that the scan is not open while trips are read, and an exact
	// index is read no further than the page needs.
	for scanned := 0; scanned < maxScanned; {
		var ids []string
		err := m.disk.ScanBack(joined(prefix, first), joined(prefix, before), func(key, _ []byte) bool {
			ids = append(ids, string(key[len(prefix):]))
			return len(ids) <= limit
		})
		if err != nil {
			return Page{}, err
		}
		for _, id := range ids {
			if len(page.Trips) == limit {
				page.Floor = before
				return page, nil
			}
			t, err := read[dispatch.Trip](m.disk, key(keyFinishedTrip, id))
			if err != nil {
				return Page{}, err
			}
			if t != nil && f.matches(t) {
				page.Trips = append(page.Trips, t)
			}
			before = id
			scanned++
		}
		if len(ids) <= limit {
			return page, nil
		}
	}
	page.Floor = before
	return page, nil
}

// PendingReviews counts the trips whose fare waits for an operator, up to maxScanned.
func (m *Machine) PendingReviews() (count int, err error) {
	err = m.disk.Scan(pendingReviews, afterPrefix(pendingReviews), func(_, _ []byte) bool {
		count++
		return count < maxScanned
	})
	return count, m.readError(err)
}

// Merge joins pages that start at the same id into one of at most limit trips.
func Merge(pages []Page, limit int) Page {
	var all Page
	for _, page := range pages {
		all.Trips = append(all.Trips, page.Trips...)
		all.Floor = max(all.Floor, page.Floor)
	}
	all.Trips = slices.DeleteFunc(all.Trips, func(t *dispatch.Trip) bool { return t.ID < all.Floor })
	slices.SortFunc(all.Trips, func(a, b *dispatch.Trip) int {
		return cmp.Or(cmp.Compare(b.ID, a.ID), cmp.Compare(b.Version, a.Version))
	})
	all.Trips = slices.CompactFunc(all.Trips, func(a, b *dispatch.Trip) bool { return a.ID == b.ID })
	if len(all.Trips) > limit {
		all.Trips = all.Trips[:limit]
		all.Floor = all.Trips[limit-1].ID
	}
	return all
}
