package partition

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/hailring/hailring/dispatch"
)

// Run is some records in the order of their ids.
type Run[T any] struct {
	Items []T `cbor:"1,keyasint,omitempty"`
	// Last is empty if nothing follows. Otherwise the run is complete up to this id, and the next starts after it.
	Last string `cbor:"2,keyasint,omitempty"`
}

// MergeRuns joins runs that start at the same id into one of at most limit items. Of
// items with one id, that of the earliest run is kept.
func MergeRuns[T any](runs []Run[T], limit int, id func(T) string) (all Run[T]) {
	for _, run := range runs {
		all.Items = append(all.Items, run.Items...)
		if run.Last != "" {
			all.Last = min(cmp.Or(all.Last, run.Last), run.Last)
		}
	}
	all.Items = slices.DeleteFunc(all.Items, func(item T) bool { return all.Last != "" && id(item) > all.Last })
	slices.SortStableFunc(all.Items, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	all.Items = slices.CompactFunc(all.Items, func(a, b T) bool { return id(a) == id(b) })
	if len(all.Items) > limit {
		all.Items, all.Last = all.Items[:limit], id(all.Items[limit-1])
	}
	return all
}

// VehicleFilter selects vehicles. An empty field matches any.
type VehicleFilter struct {
	Seats    int      `cbor:"1,keyasint,omitempty"` // the fewest
	Requires []string `cbor:"2,keyasint,omitempty"`
	InUse    *bool    `cbor:"3,keyasint,omitempty"`
	// Search is a part of the id, plate, make, model or colour. Only its letters and digits count, in either case.
	Search string `cbor:"4,keyasint,omitempty"`
}

func (f VehicleFilter) matches(r *dispatch.Registration) bool {
	found := func(text string) bool { return strings.Contains(folded(text), folded(f.Search)) }
	return r.Exists() && r.Seats >= f.Seats && (f.InUse == nil || *f.InUse == (r.DriverID != "")) &&
		!slices.ContainsFunc(f.Requires, func(tag string) bool { return !slices.Contains(r.Tags, tag) }) &&
		(f.Search == "" || slices.ContainsFunc([]string{r.ID, r.Plate, r.Make + r.Model, r.Colour}, found))
}

func folded(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// Vehicles lists up to limit of the matching vehicles whose ids come after the given one.
func (m *Machine) Vehicles(f VehicleFilter, after string, limit int) (Run[*dispatch.Registration], error) {
	return readRun(m, keyVehicle, after, limit, func(r *dispatch.Registration) bool {
		r.Done, r.Denied = nil, nil
		return f.matches(r)
	})
}

// Drivers lists up to limit of the drivers who have a record, and whose ids come after the given one.
func (m *Machine) Drivers(after string, limit int) (Run[*dispatch.Driver], error) {
	keep := func(d *dispatch.Driver) bool {
		d.Done, d.Claims = nil, nil
		return true
	}
	// The busy first: their records hide the free ones, and one who is freed meanwhile is not missed.
	busy, err := readRun(m, keyBusyDriver, after, limit, keep)
	free, freeErr := readRun(m, keyFreeDriver, after, limit, keep)
	return MergeRuns([]Run[*dispatch.Driver]{busy, free}, limit, func(d *dispatch.Driver) string { return d.ID }), cmp.Or(err, freeErr)
}

// readRun reads at most maxScanned records, so a run may be short and not the last.
func readRun[T any](m *Machine, prefix byte, after string, limit int, keep func(*T) bool) (run Run[*T], _ error) {
	scanned, previous := 0, ""
	err := scan(m.disk, key(prefix, after+"\x00"), []byte{prefix + 1}, func(key []byte, record *T) bool {
		if len(run.Items) == limit || scanned == maxScanned {
			run.Last = previous
			return false
		}
		if scanned, previous = scanned+1, string(key[1:]); keep(record) {
			run.Items = append(run.Items, record)
		}
		return true
	})
	return run, m.readError(err)
}
