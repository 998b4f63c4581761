package partition

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// TrailPoint is a fix as it is stored.
type TrailPoint struct {
	_  struct{} `cbor:",toarray"`
	At int64
	// LatE7 and LngE7 are in ten-millionths of a degree, about a centimetre.
	LatE7, LngE7 int32
	AccuracyM    uint16 // 0 if unknown
}

// Stretch is some of one driver's points for one trip, in the order they came.
type Stretch struct {
	TripID   string       `cbor:"1,keyasint"`
	DriverID string       `cbor:"2,keyasint"`
	Points   []TrailPoint `cbor:"3,keyasint"`
	// LagsMs has, for each point, how long after its At it arrived. That At is by
	// the phone's clock, unless the lag is 0. It is nil before dispatch.Version2.
	LagsMs []int64 `cbor:"4,keyasint,omitempty"`
}

// storedPoints is a Stretch on disk. One with no lags is the bare array of its points.
type storedPoints struct {
	Points []TrailPoint `cbor:"1,keyasint"`
	LagsMs []int64      `cbor:"2,keyasint"`
}

func (s *storedPoints) UnmarshalCBOR(data []byte) error {
	const cborArray = 4 // the major type, in the top three bits
	if data[0]>>5 == cborArray {
		return cbor.Unmarshal(data, &s.Points)
	}
	type fields storedPoints
	return cbor.Unmarshal(data, (*fields)(s))
}

func (s Stretch) stored() []byte {
	if len(s.LagsMs) == 0 {
		return wire.Marshal(s.Points)
	}
	return wire.Marshal(storedPoints{s.Points, s.LagsMs})
}

// TrailCommand encodes adding stretches to their trips' trails. It has no reply.
func TrailCommand(stretches []Stretch) []byte { return wire.Marshal(command{Trails: stretches}) }

// takesStretch reports whether a stretch belongs in the trail of t, which may be
// nil. A completed trip's is closed, so it stays the one that was billed.
func takesStretch(t *dispatch.Trip, s Stretch) bool {
	return t != nil && t.DriverID == s.DriverID && !t.RiderErased && len(s.Points) > 0 && (t.Status == dispatch.InProgress || t.Status == dispatch.Cancelled)
}

func trailPrefix(tripID string) []byte { return appendSized([]byte{keyTrail}, tripID) }

// addStretches names each by its content, so a repeat takes no room and needs no read.
func (d *draft) addStretches(stretches []Stretch) {
	for _, s := range stretches {
		t := d.Trip(s.TripID)
		if !takesStretch(t, s) {
			continue
		}
		value := s.stored()
		k := binary.BigEndian.AppendUint64(trailPrefix(s.TripID), uint64(s.Points[0].At))
		k = binary.BigEndian.AppendUint64(k, xxhash.Sum64(value))
		d.stretches = append(d.stretches, storedStretch{k, value})
		if t.Status.Finished() { // the rest of the trail may have expired already
			d.expireKey(retainTrails, k)
		}
	}
}

type storedStretch struct{ key, value []byte }

// expireTrail starts the retention of a trail when its ride ends.
func (d *draft) expireTrail(before, t *dispatch.Trip) {
	if t.Status.Finished() && before != nil && before.Status == dispatch.InProgress {
		d.markExpiring(retainTrails, scopePrefix, trailPrefix(t.ID))
	}
}

func (d *draft) flushTrails(w replica.Writer) {
	for _, s := range d.stretches {
		w.Set(s.key, s.value)
	}
}

// Trail is a trip's stored points. They may repeat, and be out of order.
func (m *Machine) Trail(tripID string) ([]Stretch, error) {
	var stretches []Stretch
	prefix := trailPrefix(tripID)
	err := readRange(m.disk, prefix, afterPrefix(prefix), func(s *storedPoints) {
		stretches = append(stretches, Stretch{TripID: tripID, Points: s.Points, LagsMs: s.LagsMs})
	})
	return stretches, m.readError(err)
}
