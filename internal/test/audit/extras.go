package audit

import "github.com/hailring/hailring/client"

// Tolls is the extra that drivers set.
const Tolls = "tolls"

// checkPayees checks that a drive's fare has the last tolls that its driver set, and that the
// government was credited with its items. An operator's amount may be too small for the tolls.
func checkPayees(r record, report reporter) {
	for _, trip := range r.Trips {
		if trip.Fare == nil {
			continue
		}
		var set, billed, public int64
		if n := len(trip.ExtraChanges); n > 0 {
			set = trip.ExtraChanges[n-1].Amount
		}
		for _, item := range trip.Fare.Items {
			if item.Name == "extra:"+Tolls {
				billed += item.Amount
			} else if item.Payee == client.PayeeGovernment {
				public += item.Amount
			}
		}
		if basis := trip.Fare.Basis; billed != set && basis != "operator" && basis != "fee" {
			report("trip %s has tolls of %d, and its fare has %d", trip.ID, set, billed)
		}
		if credited := sumOf(r.entriesOf(trip.ID, client.EntryFare), client.AccountGovernment); credited != public {
			report("trip %s owes the government %d, which was credited with %d", trip.ID, public, credited)
		}
	}
}
