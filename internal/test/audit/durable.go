package audit

import (
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

// checkDurable checks that whatever a client was told of a trip is still so at the end.
func checkDurable(r record, report reporter) {
	for _, c := range r.Calls {
		if c.Trip == nil {
			continue
		}
		switch final, exists := r.final[c.trip()]; {
		case !exists:
			report("trip %s, which %s showed at %v, is gone", c.trip(), c.Node, c.Returned)
		case c.isAction() && c.Op != Assign && versionBy(final, c.action()) == 0:
			report("trip %s lacks the %s by the %s %s that %s acknowledged at %v", final.ID, c.Op, c.By, c.DriverID, c.Node, c.Returned)
		case c.Trip.Version > 0 && !leadsTo(*c.Trip, final):
			report("trip %s was %s at version %d, said %s at %v, but its final history differs", final.ID, c.Trip.Status, c.Trip.Version, c.Node, c.Returned)
		}
	}
}

func leadsTo(earlier, final client.Trip) bool {
	same := func(a, b client.Change) bool {
		a.Time, b.Time = a.Time.UTC(), b.Time.UTC()
		return a == b
	}
	return coherent(earlier) && len(earlier.History) <= len(final.History) &&
		slices.EqualFunc(earlier.History, final.History[:len(earlier.History)], same)
}

// shift is one change of a driver's status, with all its retries.
type shift struct {
	op Op
	// It took effect between these. Without an acknowledgement, until is never.
	from, until time.Duration
}

// checkShifts checks that a driver who went offline stays so until asking to come back.
func checkShifts(r record, report reporter) {
	shifts := shiftsByDriver(r.Calls)
	for _, c := range r.Calls {
		if c.Op != ReadDriver || c.Driver == nil || c.Driver.Status != client.DriverAvailable && c.Driver.Status != client.DriverOffered {
			continue
		}
		for _, off := range shifts[c.DriverID] {
			undoes := func(s *shift) bool { return s.op == GoOnline && s.until >= off.from && s.from <= c.Returned }
			if off.op == GoOffline && off.until < c.Invoked && !slices.ContainsFunc(shifts[c.DriverID], undoes) && !r.reclaimedBetween(off.from, c.Returned) {
				report("driver %s went offline by %v, yet %s said %s at %v", c.DriverID, off.until, c.Node, c.Driver.Status, c.Returned)
			}
		}
	}
}

func shiftsByDriver(calls []Call) map[string][]*shift {
	byDriver, byKey := map[string][]*shift{}, map[[2]string]*shift{}
	for _, c := range calls {
		if c.Op != GoOffline && c.Op != GoOnline {
			continue
		}
		key := [2]string{c.DriverID, c.Key}
		s := byKey[key]
		if s == nil {
			s = &shift{op: c.Op, from: never, until: never}
			byKey[key], byDriver[c.DriverID] = s, append(byDriver[c.DriverID], s)
		}
		s.from = min(s.from, c.Invoked)
		if c.Succeeded() {
			s.until = min(s.until, c.Returned)
		}
	}
	return byDriver
}
