package dispatch

import (
	"cmp"
	"slices"
)

// Residence says which region may promise a driver. Every region keeps a copy in the
// driver's record, and any two copies merge to the same result in any order. It is of Version3.
type Residence struct {
	Region string `cbor:"1,keyasint"`
	// Epoch is 0 for a claim that the other regions have yet to hear of. Only the
	// Region raises it, apart from a reclaim.
	Epoch uint64 `cbor:"2,keyasint,omitempty"`
	// HeardAt is when the driver was first claimed, and MovedAt when last handed over.
	HeardAt int64 `cbor:"3,keyasint"`
	MovedAt int64 `cbor:"4,keyasint,omitempty"`
	// Offline, Vehicle and Done are the Driver's, and travel with it.
	Offline bool     `cbor:"5,keyasint,omitempty"`
	Vehicle *Vehicle `cbor:"6,keyasint,omitempty"`
	Done    []Token  `cbor:"7,keyasint,omitempty"`
	// Finishing merges by itself, since another region than the Region writes it.
	Finishing Finishing `cbor:"8,keyasint,omitzero"`
	// Generation is as a Profile's.
	Generation int64 `cbor:"9,keyasint,omitempty"`
}

// Finishing names a region that lost a driver during a trip, or none.
type Finishing struct {
	Region string `cbor:"1,keyasint,omitempty"`
	Seq    uint64 `cbor:"2,keyasint"`
}

// Resident is a driver's Residence as regions exchange it.
type Resident struct {
	DriverID  string     `cbor:"1,keyasint"`
	Residence *Residence `cbor:"2,keyasint"`
}

// Serving is the region that takes the driver's requests, or "" for a nil Residence.
func (r *Residence) Serving() string {
	if r == nil {
		return ""
	}
	return cmp.Or(r.Finishing.Region, r.Region)
}

// ClaimedBy reports whether the residence, which may be nil, is the region's unsettled claim.
func (r *Residence) ClaimedBy(region string) bool {
	return r != nil && r.Region == region && r.Epoch == 0
}

func (r *Residence) ownedBy(region string) bool { return r != nil && r.Region == region && r.Epoch > 0 }

// Admits reports whether the region may promise the driver. The residence may be nil.
func (r *Residence) Admits(region string) bool { return r.ownedBy(region) && r.Finishing.Region == "" }

// compare is above 0 if r wins. The last terms only part two histories of a restored region.
func (r *Residence) compare(other *Residence) int {
	vehicleID := func(r *Residence) string { return cmp.Or(r.Vehicle, &noVehicle).ID }
	return cmp.Or(cmp.Compare(r.Generation, other.Generation), cmp.Compare(r.Epoch, other.Epoch), cmp.Compare(other.HeardAt, r.HeardAt),
		cmp.Compare(other.Region, r.Region), trueFirst(other.Offline, r.Offline), cmp.Compare(vehicleID(r), vehicleID(other)))
}

// merged gives r itself, which may be nil, if the other copy has no news.
func (r *Residence) merged(other *Residence) *Residence {
	if r == nil || r.Generation < other.Generation {
		return other
	}
	if r.Generation > other.Generation {
		return r
	}
	winner, finishing := r, r.Finishing
	if other.compare(r) > 0 {
		winner = other
	}
	if theirs := other.Finishing; cmp.Or(cmp.Compare(theirs.Seq, finishing.Seq), cmp.Compare(theirs.Region, finishing.Region)) > 0 {
		finishing = theirs
	}
	if winner.Finishing != finishing {
		winner = new(*winner)
		winner.Finishing = finishing
	}
	return winner
}

// DriverElsewhere refuses a request about a driver who belongs to another region.
const DriverElsewhere Code = "driver_elsewhere"

// Visitor stands in, outside the rules, for the record of a driver whom this region may not promise.
var Visitor = &Driver{Offline: true, Visiting: true}

// IsVisitor reports whether the record, which may be nil, is a copy of Visitor.
func (d *Driver) IsVisitor() bool { return d != nil && d.Visiting }

// elsewhere is final for a driver with a trip here, whose requests no other region would take.
func elsewhere(d *Driver) *Refusal {
	if len(d.Holds) > 0 {
		return refuse(DriverBusy, "driver %q is passing between regions, and must first finish their present trips", d.ID)
	}
	return refuse(DriverElsewhere, "driver %q does not belong to this region at present", d.ID)
}

// checkResidence refuses new work for a driver whom this region may not promise.
func (s *step) checkResidence(d *Driver) *Refusal {
	if region := s.Region(); region != "" && !d.Residence.Admits(region) {
		return elsewhere(d)
	}
	return nil
}

// hasLeft reports whether a change to the driver here would never reach the region that they belong to.
func (s *step) hasLeft(d *Driver) bool {
	return d.Residence != nil && d.Residence.Region != s.Region()
}

// keepResidence publishes what the other regions must know of a change to the driver.
func (s *step) keepResidence(d *Driver) {
	if d.Residence == nil {
		return
	}
	r, region := *d.Residence, s.Region()
	lost, owned := r.Region != region && len(d.Holds) > 0, r.ownedBy(region)
	switch {
	case lost && r.Finishing.Region == "":
		r.Finishing = Finishing{region, r.Finishing.Seq + 1}
	case !lost && r.Finishing.Region == region:
		r.Finishing = Finishing{Seq: r.Finishing.Seq + 1}
	}
	if owned && (r.Offline != d.Offline || !r.Vehicle.Equal(d.Vehicle)) {
		r.Epoch, r.Offline, r.Vehicle = r.Epoch+1, d.Offline, d.Vehicle
	}
	if r.Epoch != d.Residence.Epoch || r.Finishing != d.Residence.Finishing {
		d.Residence = &r
	}
}

// leave ends all but the trips of a driver who now belongs elsewhere. The vehicle stays
// taken for as long as the driver is in it.
func (s *step) leave(d *Driver) {
	d.QueuePlace = QueuePlace{}
	s.abandonClaim(d, Superseded)
	s.withdrawOffers(d, reasonPlanChanged)
	if carried := d.Residence.Vehicle; len(d.Holds) == 0 && (carried == nil || carried.ID != d.VehicleID()) {
		s.returnVehicle(d)
	}
}

// arrive takes over the shift that the driver had in another region.
func (s *step) arrive(d *Driver) {
	r := d.Residence
	if len(d.Holds) > 0 {
		return
	}
	d.Offline = r.Offline
	for _, token := range r.Done {
		d.Done = remember(d.Done, token)
	}
	if r.Vehicle != nil && r.Vehicle.ID == d.VehicleID() {
		return
	}
	s.abandonClaim(d, Superseded)
	s.returnVehicle(d)
	if d.Vehicle = r.Vehicle; d.Vehicle != nil {
		// If it is registered here too, nobody else may take it. The verdict is not awaited.
		own := d.editClaims()
		own.Latest++
		own.Held = own.Latest
		s.send(Message{Type: msgClaim, VehicleID: d.Vehicle.ID, DriverID: d.ID, Claim: own.Held})
	}
}

// hailedElsewhere remembers a hail's key in the driver, since its receipt stays in
// one region, and reports whether another region has used the key.
func (s *step) hailedElsewhere(d *Driver, b *Book) bool {
	if s.Region() == "" || b.Key == b.TripID {
		return false
	}
	token := keyToken(b.Key)
	used := slices.Contains(d.Done, token)
	d.Done = remember(d.Done, token)
	return used
}
