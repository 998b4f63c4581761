package dispatch

import (
	"cmp"
	"slices"

	"github.com/hailring/hailring/geo"
)

// Patch is what an edit asks for. A nil field stays as it is.
type Patch struct {
	PickupAt, ReadyAt, DeliverBy *int64
	Pickup, Dropoff              *End
	// Stops is the whole list. One with an ID replaces that stop, and one without is new, unless it repeats a stop.
	Stops *[]Via
	// KeepPINs names the Stops that keep their PIN, which the caller does not know.
	KeepPINs  []int
	Seats     *int
	Requires  *[]string
	Contact   *Contact
	Note, PIN *string
	// Metadata is merged into the trip's, or with NoMetadata into none. An empty value removes its key.
	Metadata   []Pair
	NoMetadata bool
}

// End is a pickup or a drop-off.
type End struct {
	Point geo.Point
	Place Place
}

// Patched gives the trip's request with a patch applied, and the API's names of
// the fields that differ. It refuses what the trip's status does not allow.
func (t *Trip) Patched(p Patch) (r Request, fields []string, refusal *Refusal) {
	if t.Status.Finished() {
		return r, nil, refuse(WrongState, "cannot edit a trip that is %s", t.Status)
	}
	r = t.Request
	set(&r.PickupAt, p.PickupAt)
	set(&r.ReadyAt, p.ReadyAt)
	set(&r.DeliverBy, p.DeliverBy)
	set(&r.Seats, p.Seats)
	set(&r.Details.Contact, p.Contact)
	set(&r.Details.Note, p.Note)
	set(&r.Details.PIN, p.PIN)
	if p.Requires != nil {
		r.Requires = slices.Compact(slices.Sorted(slices.Values(*p.Requires)))
	}
	if p.Pickup != nil {
		r.Pickup, r.Details.Pickup = p.Pickup.Point, p.Pickup.Place
	}
	if p.Dropoff != nil {
		r.Dropoff, r.Details.Dropoff = p.Dropoff.Point, p.Dropoff.Place
	}
	if p.Stops != nil {
		if r.Stops, refusal = t.patchedStops(*p.Stops, p.KeepPINs); refusal != nil {
			return r, nil, refusal
		}
	}
	r.Metadata = p.merged(r.Metadata)

	if t.Hailed && !slices.Equal(r.Waypoints(), t.Waypoints()) {
		return r, nil, refuse(WrongState, "a street hail is metered wherever it goes, and takes no drop-off or stops")
	}
	was, started := &t.Request, t.Status == InProgress
	atPickup := started || t.Status == Arrived
	for _, f := range []struct {
		name             string
		changed, tooLate bool
	}{
		{"pickup_at", r.PickupAt != was.PickupAt, atPickup},
		{"ready_at", r.ReadyAt != was.ReadyAt, atPickup},
		{"deliver_by", r.DeliverBy != was.DeliverBy, false},
		{"pickup", r.Pickup != was.Pickup || r.Details.Pickup != was.Details.Pickup, atPickup && r.Pickup != was.Pickup},
		{"stops", !slices.Equal(r.Stops, was.Stops), false},
		{"dropoff", r.Dropoff != was.Dropoff || r.Details.Dropoff != was.Details.Dropoff, false},
		{"seats", r.Seats != was.Seats, started},
		{"requires", !slices.Equal(r.Requires, was.Requires), started},
		{"contact", r.Details.Contact != was.Details.Contact, false},
		{"note", r.Details.Note != was.Details.Note, false},
		{"pin", r.Details.PIN != was.Details.PIN, false},
		{"metadata", !slices.Equal(r.Metadata, was.Metadata), false},
	} {
		if f.changed && f.tooLate {
			return r, nil, refuse(WrongState, "cannot change %s of a trip that is %s", f.name, t.Status)
		}
		if f.changed {
			fields = append(fields, f.name)
		}
	}
	return r, fields, nil
}

func set[T any](field, to *T) {
	if to != nil {
		*field = *to
	}
}

func (p Patch) merged(pairs []Pair) []Pair {
	if p.NoMetadata {
		pairs = nil
	}
	pairs = slices.Concat(p.Metadata, pairs)
	slices.SortStableFunc(pairs, func(a, b Pair) int { return cmp.Compare(a.Key, b.Key) })
	pairs = slices.CompactFunc(pairs, func(a, b Pair) bool { return a.Key == b.Key })
	return slices.DeleteFunc(pairs, func(p Pair) bool { return p.Value == "" })
}

// patchedStops keeps every stop that has been marked, as it is.
func (t *Trip) patchedStops(given []Via, keepPINs []int) ([]Via, *Refusal) {
	stops, unused, lastID := slices.Clone(given), slices.Clone(t.Stops), t.lastStopID()
	named := func(id int) bool { return slices.ContainsFunc(given, func(v Via) bool { return v.ID == id }) }
	for i := range stops {
		v := &stops[i]
		at := slices.IndexFunc(unused, func(old Via) bool { return old.ID == v.ID || v.ID == 0 && !named(old.ID) && old.sameAs(*v) })
		if at < 0 && v.ID != 0 {
			return nil, refuse(StopNotFound, "the trip has no stop %d, or the list names it twice", v.ID)
		}
		if at < 0 {
			lastID++
			v.ID = lastID
			continue
		}
		old := unused[at]
		if slices.Contains(keepPINs, v.ID) {
			v.PIN = old.PIN
		}
		if !old.pending() && !old.sameAs(*v) {
			return nil, refuse(WrongState, "stop %d has been marked, and cannot change", old.ID)
		}
		v.ID, v.Mark, unused = old.ID, old.Mark, slices.Delete(unused, at, at+1)
	}
	if i := slices.IndexFunc(unused, func(v Via) bool { return !v.pending() }); i >= 0 {
		return nil, refuse(WrongState, "stop %d has been marked, and must stay in the list", unused[i].ID)
	}
	return stops, nil
}

func (v Via) sameAs(other Via) bool {
	other.ID, other.Mark = v.ID, v.Mark
	return v == other
}

func (t *Trip) lastStopID() int {
	last := t.RetiredStopID
	for _, v := range t.Stops {
		last = max(last, v.ID)
	}
	return last
}

// SameJourney reports whether two requests would be quoted alike.
func (r Request) SameJourney(other Request) bool {
	return r.NotBefore() == other.NotBefore() && slices.Equal(r.Waypoints(), other.Waypoints())
}

// SameWork reports whether two requests would be matched alike.
func (r Request) SameWork(other Request) bool {
	return r.SameJourney(other) && r.Seats == other.Seats && slices.Equal(r.Requires, other.Requires) && r.DeliverBy == other.DeliverBy
}
