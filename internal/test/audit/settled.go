package audit

import "github.com/hailring/hailring/client"

// Settled reports whether every trip has ended, no payment is pending and every driver is free.
func Settled(trips []client.Trip, drivers []FinalDriver) bool {
	settled := true
	checkSettled(record{History: &History{Trips: trips, Drivers: drivers}}, func(string, ...any) { settled = false })
	return settled
}

func checkSettled(r record, report reporter) {
	for _, trip := range r.Trips {
		if !trip.Status.Ended() {
			report("trip %s is still %s", trip.ID, trip.Status)
		}
		if trip.Payment.Status == client.PaymentPending {
			report("the payment for trip %s is still pending", trip.ID)
		}
	}
	read := map[string]bool{}
	for _, final := range r.Drivers {
		d := final.Driver
		read[d.ID] = true
		switch {
		case d.Status != client.DriverAvailable || len(tripsOf(d)) > 0:
			report("driver %s is still %s, with trips %v", d.ID, d.Status, tripsOf(d))
		case !final.Listed:
			report("driver %s looks free but is missing from nearby, so is still held", d.ID)
		}
	}
	for _, c := range r.Calls {
		if c.Driver != nil && !read[c.DriverID] {
			read[c.DriverID] = true
			report("driver %s was not read at the end", c.DriverID)
		}
	}
}
