package audit

import "github.com/hailring/hailring/client"

// order is what tells one key's request from another's.
type order struct {
	riderID string
	dropoff client.Point
}

// checkKeys checks that every trip comes from a request, and no key made two.
func checkKeys(r record, report reporter) {
	keys := map[order]string{} // of the requests that were not refused
	for _, c := range r.Calls {
		if c.Op == Request && (c.Succeeded() || c.Unknown()) {
			keys[order{c.Request.RiderID, c.Request.Dropoff}] = c.Key
		}
	}
	made := map[order]string{}
	for _, trip := range r.Trips {
		o := order{trip.RiderID, trip.Dropoff}
		switch key, asked := keys[o]; {
		case trip.Hailed: // see checkHails
		case r.anonymous(trip):
		case !asked:
			report("trip %s exists, though every request for it was refused or none was sent", trip.ID)
		case made[o] != "":
			report("key %s of rider %s made trips %s and %s", key, o.riderID, made[o], trip.ID)
		}
		made[o] = trip.ID
	}
	for _, c := range r.Calls {
		if c.Op != Request || c.Trip == nil {
			continue
		}
		if trip, exists := r.final[c.Trip.ID]; exists && !r.anonymous(trip) && (trip.RiderID != c.Request.RiderID || trip.Dropoff != c.Request.Dropoff) {
			report("key %s of rider %s was answered with another request's trip, %s", c.Key, c.Request.RiderID, trip.ID)
		}
	}
}
