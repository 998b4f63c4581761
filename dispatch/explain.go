package dispatch

import "github.com/hailring/hailring/geo"

// maxCandidates bounds the explanation that a trip keeps.
const maxCandidates = 20

// Candidate is a driver whom a round considered for a trip.
type Candidate struct {
	DriverID string `cbor:"1,keyasint"`
	EtaMs    int64  `cbor:"2,keyasint,omitempty"`
	// Outcome says why the driver was chosen or passed over.
	Outcome string `cbor:"3,keyasint"`
	// Routing is that of EtaMs. It is of Version2.
	Routing geo.Routing `cbor:"4,keyasint,omitempty"`
}

// Estimate is when a trip's stops are expected to be served. A zero field is unknown.
type Estimate struct {
	PickupAt  int64 `cbor:"1,keyasint,omitempty"`
	DropoffAt int64 `cbor:"2,keyasint,omitempty"`
}

func (s *step) explain(t *Trip, candidates []Candidate) {
	if len(s.Freeze().People) > 0 {
		candidates = without(candidates, func(c Candidate) bool { return s.frozen("", c.DriverID) != nil })
	}
	t.Candidates = candidates[:min(len(candidates), maxCandidates)]
}
