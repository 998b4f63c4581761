package positions

import (
	"slices"
	"strings"

	"github.com/hailring/hailring/geo"
)

// spareTagSets is how many sets may gather, beyond twice those last found in
// use, before the unused ones are looked for.
const spareTagSets = 1024

// tagSetID stands for a vehicle's tags in a record, on this node only. Zero is no tags.
type tagSetID uint32

// tagSets holds each distinct set of tags once. A fleet has few, but even one
// set per car is exact, since sets last only as long as records name them.
// Tracker.mu guards it, and must be held from getting an id until storing it.
type tagSets struct {
	sets  []tagSet // by id, from 1
	ids   map[string]tagSetID
	free  []tagSetID
	inUse int // at the last sweep
}

type tagSet struct {
	text string // the tags, which hold no comma, joined by commas
	tags []string
	used bool // since the sweep under way began
}

func (s *tagSets) text(id tagSetID) string {
	if id == 0 {
		return ""
	}
	return s.sets[id-1].text
}

func (s *tagSets) tags(id tagSetID) []string {
	if id == 0 {
		return nil
	}
	return s.sets[id-1].tags
}

func (s *tagSets) hasAll(id tagSetID, required []string) bool {
	for _, tag := range required {
		if !slices.Contains(s.tags(id), tag) {
			return false
		}
	}
	return true
}

func (s *tagSets) intern(text string) tagSetID {
	if text == "" {
		return 0
	}
	id, ok := s.ids[text]
	if !ok {
		id = s.add(strings.Clone(text)) // it may be part of a whole list
	}
	s.sets[id-1].used = true
	return id
}

func (s *tagSets) add(text string) (id tagSetID) {
	if last := len(s.free) - 1; last >= 0 {
		id, s.free = s.free[last], s.free[:last]
	} else {
		s.sets = append(s.sets, tagSet{})
		id = tagSetID(len(s.sets))
	}
	if s.ids == nil {
		s.ids = map[string]tagSetID{}
	}
	s.sets[id-1], s.ids[text] = tagSet{text: text, tags: strings.Split(text, ",")}, id
	return id
}

// sweepTagSets frees the sets that no record names, if enough may have gathered.
// A record that changes during the scan gets its set through intern, which marks it.
func (t *Tracker) sweepTagSets() {
	s := &t.tagSets
	t.mu.Lock()
	due := s.beginSweep(t.index.Len())
	t.mu.Unlock()
	if !due {
		return
	}
	for cursor := geo.ScanStart; cursor > 0; {
		t.mu.Lock()
		cursor = t.index.Scan(cursor, scanRecords, func(_ string, r record) {
			if id := r.Value.tags; id != 0 {
				s.sets[id-1].used = true
			}
		})
		t.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s.endSweep()
}

func (s *tagSets) beginSweep(records int) (due bool) {
	if len(s.ids) <= 2*min(s.inUse, records)+spareTagSets {
		return false
	}
	for i := range s.sets {
		s.sets[i].used = false
	}
	return true
}

func (s *tagSets) endSweep() {
	for text, id := range s.ids {
		if !s.sets[id-1].used {
			delete(s.ids, text)
			s.sets[id-1], s.free = tagSet{}, append(s.free, id)
		}
	}
	s.inUse = len(s.ids)
}
