package overview

import (
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// sample keeps one item in 2^Level, chosen by id. The same ones are chosen every
// time and on every node, so a crowded map does not flicker.
type sample[T interface{ key() string }] struct {
	Items []T `cbor:"1,keyasint,omitempty"`
	Level int `cbor:"2,keyasint,omitempty"`
}

// leavesOut uses the hash's high bits, since the low ones choose an id's partition.
func (s *sample[T]) leavesOut(item T) bool {
	return s.Level > 0 && bits.LeadingZeros64(xxhash.Sum64String(item.key())) < s.Level
}

func (s *sample[T]) thinTo(level int) {
	s.Level = level
	s.Items = slices.DeleteFunc(s.Items, s.leavesOut)
}

func (s *sample[T]) add(item T, limit int) {
	if !s.leavesOut(item) {
		s.Items = append(s.Items, item)
	}
	for len(s.Items) > limit {
		s.thinTo(s.Level + 1)
	}
}

func (s *sample[T]) merge(other sample[T], limit int) {
	s.thinTo(max(s.Level, other.Level))
	for _, item := range other.Items {
		s.add(item, limit)
	}
}
