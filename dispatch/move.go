package dispatch

import (
	"hash/fnv"
	"slices"
)

// EventHandedOver is emitted by the region that moves a driver to another, or reclaims one.
const EventHandedOver = "driver.handed_over"

// reclaimLeap puts a reclaim ahead of whatever the other region did before it learnt of it.
const reclaimLeap = 1 << 20

// Moves change the residences of drivers whose home this partition is. They are of
// Version3. From the first on, the partition promises only the drivers of its region.
type Moves struct {
	// Region is this cluster's name.
	Region string `cbor:"1,keyasint"`
	List   []Move `cbor:"2,keyasint,omitempty"`
}

// MoveKind says what a Move does, if it applies.
type MoveKind uint8

// The kinds of Move. Their numbers are stored and never change.
const (
	MoveNothing MoveKind = 0
	MoveNative  MoveKind = 1 // take a driver who worked here before there were regions
	MoveClaim   MoveKind = 2 // claim a driver who has no residence
	MoveSettle  MoveKind = 3 // take a driver whose claim no region has beaten
	MoveMerge   MoveKind = 4 // learn another region's copy
	MoveCede    MoveKind = 5 // hand over a driver who has no trip
	MoveLend    MoveKind = 6 // the same, unless the driver is off shift or in an airport's queue
	MoveReclaim MoveKind = 7 // take a driver from a region that is down
)

// Move is one step for one driver.
type Move struct {
	Kind     MoveKind `cbor:"1,keyasint,omitempty"`
	DriverID string   `cbor:"2,keyasint"`
	// Region is the other one, of a handover or a reclaim.
	Region string `cbor:"3,keyasint,omitempty"`
	// DwellMs is how long ago the last handover must be, for another.
	DwellMs    int64      `cbor:"4,keyasint,omitempty"`
	Residence  *Residence `cbor:"5,keyasint,omitempty"` // of a MoveMerge
	Generation int64      `cbor:"6,keyasint,omitempty"` // of a new residence
}

func (c *Moves) wellFormed() bool {
	return c.Region != "" && !slices.ContainsFunc(c.List, func(m Move) bool { return m.Kind > MoveReclaim || m.Kind == MoveMerge && m.Residence == nil })
}

// Changes reports whether the move applies to the driver, who may be nil, in the named region.
func (m Move) Changes(d *Driver, region string, now int64) bool {
	d = copyOr(d, Driver{})
	return m.next(d, region, now) != d.Residence
}

// next gives the driver's own Residence if the move does not apply.
func (m Move) next(d *Driver, region string, now int64) *Residence {
	was := d.Residence
	r := copyOr(was, Residence{Region: region, HeardAt: now, Generation: m.Generation})
	switch {
	case m.Kind == MoveMerge:
		return was.merged(m.Residence)
	case m.Kind == MoveClaim && was == nil:
	case m.Kind == MoveNative && was == nil, m.Kind == MoveSettle && was.ClaimedBy(region):
		r.Epoch, r.Offline, r.Vehicle = 1, d.Offline, d.Vehicle
	case m.Kind == MoveCede || m.Kind == MoveLend && !d.Offline && d.QueuePlace.AirportID == "":
		// The last handover was timed by another region's clock, which may be ahead.
		if !was.Admits(region) || len(d.Holds) > 0 || d.Claiming() != "" || max(now-r.MovedAt, r.MovedAt-now) < m.DwellMs {
			return was
		}
		r.Region, r.Epoch, r.MovedAt, r.Done = m.Region, r.Epoch+1, now, d.Done
	case m.Kind == MoveReclaim && was != nil && (was.Region == m.Region || was.Finishing.Region == m.Region):
		if was.Region == m.Region {
			r.Region, r.Epoch, r.MovedAt = region, r.Epoch+reclaimLeap, now
		}
		if was.Finishing.Region == m.Region {
			r.Finishing = Finishing{Seq: r.Finishing.Seq + reclaimLeap}
		}
	default:
		return was
	}
	return r
}

func (s *step) move(c *Moves) {
	s.SetRegion(c.Region)
	for _, m := range c.List {
		d := s.editDriver(m.DriverID)
		was := d.Residence
		if d.Residence = m.next(d, c.Region, s.now); d.Residence == was {
			continue
		}
		// Only the residence of one who has signed up again, in another region, outlasts an erasure here.
		if f := s.Freeze().Find(ByDriver, d.ID); f != nil && (was == nil && m.Kind != MoveMerge || d.Residence.Generation < f.Generation) {
			continue
		}
		if r := d.Residence; m.Kind != MoveMerge && was != nil && r.Region != was.Region {
			s.Emit(Event{Kind: EventHandedOver, RecordID: Person{ByDriver, d.ID}.String(), Number: int64(r.Epoch), MovedTo: r.Region})
		}
		switch r := d.Residence; {
		case r.Region != c.Region:
			s.leave(d)
		case r.Epoch > 0 && (was == nil || r.compare(was) != 0):
			s.arrive(d)
		}
		s.putPlan(d)
	}
}

func keyToken(key string) Token {
	h := fnv.New64a()
	_, _ = h.Write([]byte(key)) // never fails
	return Token(h.Sum64() | 1)
}
