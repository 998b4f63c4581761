package dispatch

import (
	"bytes"
	"cmp"
	"slices"
)

// Profile is what the firm keeps about a rider or a driver, at their home. It is of
// Version3. Regions write their copies apart, and Merge joins them in any order.
type Profile struct {
	Person Person `cbor:"1,keyasint"`
	// Generation is the last erasure that its writers had seen. A lower one loses whole.
	Generation int64           `cbor:"2,keyasint,omitempty"`
	Name       Stamped[string] `cbor:"3,keyasint,omitzero"`
	Phone      Stamped[string] `cbor:"4,keyasint,omitzero"`
	Language   Stamped[string] `cbor:"5,keyasint,omitzero"`
	// Card is a rider's default card, or zero.
	Card Stamped[Card] `cbor:"6,keyasint,omitzero"`
	// Vehicles are those that a driver may take, sorted. Nil allows any, and empty none.
	Vehicles Stamped[[]string] `cbor:"7,keyasint,omitzero"`
	// Metadata is sorted by key. An empty value is a removed key.
	Metadata []Stamped[Pair] `cbor:"8,keyasint,omitempty"`
	// MetadataFrom drops the metadata with an earlier stamp, which bounds the removed keys.
	MetadataFrom int64 `cbor:"9,keyasint,omitempty"`
	// Ratings are sorted by cluster.
	Ratings []Tally `cbor:"10,keyasint,omitempty"`

	// The rest stays in its region.

	// Done holds the latest edits, and EditedAt numbers their events.
	Done     []Token `cbor:"20,keyasint,omitempty"`
	EditedAt int64   `cbor:"21,keyasint,omitempty"`
	// AnnouncedSuspended is what the last event about a suspension said.
	AnnouncedSuspended bool `cbor:"22,keyasint,omitempty"`
}

// Stamped is a value of which the last write wins.
type Stamped[T any] struct {
	Value T `cbor:"1,keyasint"`
	// At is the writer's time, or just above the stamp that it replaced.
	At int64 `cbor:"2,keyasint"`
}

// compare breaks a tie by value, so that every region picks the same.
func (s Stamped[T]) compare(other Stamped[T]) int {
	if s.At != other.At {
		return cmp.Compare(s.At, other.At)
	}
	return compareEncoded(s.Value, other.Value)
}

func (s *Stamped[T]) merge(other Stamped[T]) {
	if s.compare(other) < 0 {
		*s = other
	}
}

func compareEncoded[T any](a, b T) int {
	x, _ := canonical.Marshal(a) // both have come through a command
	y, _ := canonical.Marshal(b)
	return bytes.Compare(x, y)
}

// Tally counts the ratings that were given in one cluster. Only that cluster adds to it.
type Tally struct {
	Cluster string `cbor:"1,keyasint"`
	Count   int64  `cbor:"2,keyasint"`
	Stars   int64  `cbor:"3,keyasint"`
}

// Rating sums the tallies.
func (p *Profile) Rating() (total Tally) {
	for _, t := range p.Ratings {
		total.Count, total.Stars = total.Count+t.Count, total.Stars+t.Stars
	}
	return total
}

// DefaultCard is nil if there is none, or no profile.
func (p *Profile) DefaultCard() *Card {
	if p == nil || p.Card.Value == (Card{}) {
		return nil
	}
	return new(p.Card.Value)
}

// Pairs lists the metadata that has not been removed.
func (p *Profile) Pairs() (pairs []Pair) {
	for _, m := range p.Metadata {
		if m.Value.Value != "" {
			pairs = append(pairs, m.Value)
		}
	}
	return pairs
}

// Shared is the profile as other regions get it.
func (p Profile) Shared() *Profile {
	p.Done, p.EditedAt, p.AnnouncedSuspended = nil, 0, false
	return &p
}

// Merge joins another copy to this one.
func (p Profile) Merge(other *Profile) *Profile {
	if other.Generation < p.Generation {
		return &p
	}
	if other.Generation > p.Generation {
		p = Profile{Person: p.Person, Generation: other.Generation}
	}
	p.Name.merge(other.Name)
	p.Phone.merge(other.Phone)
	p.Language.merge(other.Language)
	p.Card.merge(other.Card)
	p.Vehicles.merge(other.Vehicles)
	p.MetadataFrom = max(p.MetadataFrom, other.MetadataFrom)
	p.Metadata = join(p.Metadata, other.Metadata, func(m Stamped[Pair]) string { return m.Value.Key }, Stamped[Pair].compare)
	p.Metadata = slices.DeleteFunc(p.Metadata, func(m Stamped[Pair]) bool { return m.At < p.MetadataFrom })
	p.Ratings = join(p.Ratings, other.Ratings, func(t Tally) string { return t.Cluster }, func(a, b Tally) int {
		return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.Stars, b.Stars))
	})
	return &p
}

// join makes a new list, sorted by key, with the greatest item of each key.
func join[T any](a, b []T, key func(T) string, compare func(T, T) int) []T {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y T) int {
		if order := cmp.Compare(key(x), key(y)); order != 0 {
			return order
		}
		return compare(y, x)
	})
	return slices.CompactFunc(all, func(x, y T) bool { return key(x) == key(y) })
}
