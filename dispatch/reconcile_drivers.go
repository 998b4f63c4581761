package dispatch

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

func (r *reconciler) want(driverID string) *driverRepair {
	if r.wanted[driverID] == nil {
		r.wanted[driverID] = &driverRepair{}
	}
	return r.wanted[driverID]
}

// reconcileDrivers gives each driver the holds of the trips that name them. Of trips
// that cannot go together, the one that was rolled back or is older must have lost its driver.
func (r *reconciler) reconcileDrivers(trips []*judged) {
	trips = without(trips, func(j *judged) bool { return !j.to.Status.Assigned() })
	slices.SortFunc(trips, func(a, b *judged) int {
		return cmp.Or(trueFirst(!a.rolledBack, !b.rolledBack), cmp.Compare(b.to.Attempt.ExpiresAt, a.to.Attempt.ExpiresAt), cmp.Compare(a.ID, b.ID))
	})
	kept := map[string][]*judged{}
	for _, j := range trips {
		id := j.to.Attempt.DriverID
		all := with(kept[id], j)
		plan := planOf(all, r.want(id).Vehicle)
		clashes := slices.ContainsFunc(kept[id], func(other *judged) bool { return !j.goesWith(other, len(all)) })
		if j.rolledBack && len(all) > 1 && (clashes || !plan.drivable()) {
			j.release()
		} else {
			kept[id], r.wanted[id].Holds = all, plan.Holds
		}
	}

	for _, id := range slices.Sorted(maps.Keys(r.wanted)) {
		d, want := copyOr(r.drivers[id], Driver{}), r.wanted[id]
		same := len(want.Holds) == len(d.Holds) && !slices.ContainsFunc(want.Holds, func(h Hold) bool { return !reflect.DeepEqual(&h, d.Hold(h.TripID)) })
		if !same || d.Claiming() != "" || want.Claim != d.heldClaim() {
			r.repairs = append(r.repairs, Repair{Home: id, Driver: want})
		}
	}
}

// goesWith reports whether a driver with so many trips can have both of these.
func (j *judged) goesWith(other *judged, trips int) bool {
	first, second, together := j, other, j.hold != nil && other.hold != nil
	if together && second.to.Status == InProgress || !together && second.to.Attempt.ExpiresAt < first.to.Attempt.ExpiresAt {
		first, second = second, first
	}
	if j.Hailed || other.Hailed || !together && !second.to.Attempt.Joined { // the driver was free by then
		return false
	}
	chained := trips == 2 && first.to.Status == InProgress && second.to.Status != InProgress && (j.Kind == Delivery) == (other.Kind == Delivery)
	return chained || Hold{Kind: j.Kind}.sharesWith(Hold{Kind: other.Kind})
}

// planOf keeps the order of the stops if the driver knows them all. Otherwise those
// on board are dropped off first, and the rest are served one by one, oldest first.
func planOf(trips []*judged, vehicle *Vehicle) *Driver {
	d, known := &Driver{Vehicle: vehicle}, true
	for _, j := range trips {
		h := *j.newHold(j.to.Attempt)
		if j.hold != nil { // either may have forgotten an edit, and the trip has the last word
			h = j.hold.revised(&h)
		}
		if h.Stage = j.to.Status; h.Stage == Arrived {
			h.Stage = Accepted
		}
		h.Withdrawn = false
		d.Holds, known = append(d.Holds, h), known && j.hold != nil
	}
	slices.SortFunc(d.Holds, func(a, b Hold) int {
		return cmp.Or(trueFirst(a.aboard(), b.aboard()), cmp.Compare(a.ExpiresAt, b.ExpiresAt))
	})
	if !known || !d.drivable() {
		for i := range d.Holds {
			d.Holds[i].PickupRank, d.Holds[i].DropoffRank = 2*i, 2*i+1
		}
	}
	return d
}

// heldClaim is the claim by which the driver has a vehicle, or 0.
func (d *Driver) heldClaim() uint64 {
	if d == nil || d.Vehicle == nil {
		return 0
	}
	return d.Claims.Held
}

// reconcileVehicles leaves each vehicle with at most one driver, whom its home names.
func (r *reconciler) reconcileVehicles(registered []*Registration) {
	for id, d := range r.drivers {
		r.wanted[id].Vehicle, r.wanted[id].Claim = d.Vehicle, d.heldClaim()
	}
	vehicles := map[string]*Registration{}
	for _, v := range registered {
		if v.Deleted {
			continue
		}
		vehicles[v.ID] = v
		latest := copyOr(copyOr(r.drivers[v.DriverID], Driver{}).Claims, claims{}).Latest
		if v.Claim > latest && v.Claim > r.want(v.DriverID).Claim { // the driver's home has forgotten asking
			r.wanted[v.DriverID].Vehicle, r.wanted[v.DriverID].Claim = &v.Vehicle, v.Claim
		}
	}

	ids := slices.Sorted(maps.Keys(r.wanted))
	ids = slices.DeleteFunc(ids, func(id string) bool { return r.wanted[id].Vehicle == nil })
	named := func(id string) bool { return copyOr(vehicles[r.wanted[id].Vehicle.ID], Registration{}).DriverID == id }
	slices.SortStableFunc(ids, func(a, b string) int {
		return cmp.Or(trueFirst(r.OfHome(a) == Intact, r.OfHome(b) == Intact), trueFirst(named(a), named(b)))
	})
	taken := map[string]bool{}
	for _, id := range ids {
		want := r.wanted[id]
		vehicleID := want.Vehicle.ID
		if d := r.drivers[id]; vehicles[vehicleID] == nil && d != nil && d.Residence != nil && d.Residence.MovedAt != 0 {
			continue // it came with its driver, from the region that registered it
		}
		v := copyOr(vehicles[vehicleID], Registration{Vehicle: *want.Vehicle})
		if taken[vehicleID] || v.DriverID != id && r.OfHome(vehicleID) == Intact { // it has been returned since
			want.Vehicle, want.Claim = nil, 0
			continue
		}
		if taken[vehicleID] = true; v.DriverID != id || v.Claim != want.Claim {
			v.DriverID, v.Claim = id, want.Claim
			r.repairs = append(r.repairs, Repair{Home: vehicleID, Vehicle: v})
		}
		if d := r.drivers[id]; d.heldClaim() == want.Claim && !v.Equal(cmp.Or(d.Refit, d.Vehicle)) {
			r.repairs = append(r.repairs, Resend(Message{Type: msgRefit, DriverID: id, Claim: want.Claim, Vehicle: &v.Vehicle}))
		}
	}
	for _, v := range registered {
		if v.DriverID != "" && !taken[v.ID] {
			r.repairs = append(r.repairs, Repair{Home: v.ID, Vehicle: &Registration{Vehicle: v.Vehicle}})
		}
	}
}
