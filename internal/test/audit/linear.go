package audit

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hailring/hailring/client"
)

// A trip's final history says which states it went through, and checkChanges
// that those follow the rules. What is left to find is an instant within each
// call at which its answer was true. So the model's state is only a version,
// which never falls. It passes the server's own changes (an offer, an expiry)
// whenever a call needs it to, but a person's change only during a call that
// asked for it.

const (
	never = time.Duration(math.MaxInt64)
	// searchTimeout bounds the search for one trip's order.
	searchTimeout = 30 * time.Second
)

// step is what a call does at its instant: given the version, it says whether
// the call could happen now, and gives the version after it.
type step func(version int) (bool, int)

var tripModel = porcupine.Model{
	Init: func() any { return 1 }, // nobody learns a trip's id before it exists
	Step: func(version, input, _ any) (bool, any) { return input.(step)(version.(int)) },
}

func checkLinearizable(r record, report reporter) {
	for _, trip := range r.Trips {
		if !coherent(trip) {
			continue // checkChanges reports it
		}
		switch porcupine.CheckOperationsTimeout(tripModel, timeline(trip).operations(r.callsOn[trip.ID]), searchTimeout) {
		case porcupine.Illegal:
			report("no order of the %d calls on trip %s explains their answers", len(r.callsOn[trip.ID]), trip.ID)
		case porcupine.Unknown:
			report("the checker gave up on trip %s after %v", trip.ID, searchTimeout)
		}
	}
}

// timeline is a trip in its final state.
type timeline client.Trip

func (t timeline) operations(calls []Call) []porcupine.Operation {
	var operations []porcupine.Operation
	add := func(s step, from, until time.Duration) {
		operations = append(operations, porcupine.Operation{Input: s, Call: int64(from), Return: int64(until)})
	}
	// A call with no verdict stays open for ever, so the earliest for an action stands
	// for all its retries, and one whose action left no trace can be left out.
	open := map[int]time.Duration{}
	for _, c := range calls {
		versions := t.versionsBy(c)
		switch {
		case c.Unknown():
			for _, made := range versions {
				if earliest, seen := open[made]; !seen || c.Invoked < earliest {
					open[made] = c.Invoked
				}
			}
		case c.Problem != nil:
			add(t.refuse(c), c.Invoked, c.Returned)
		case c.Trip.Version > 0:
			if c.isAction() && (len(versions) > 0 || c.Op != Assign) { // an assign may find nothing to change
				made := append(versions, 0)[0]
				add(t.perform(made, c.Op == Visit || c.Op == SetExtra || c.Op == Assign || isRetry(c, calls)), c.Invoked, c.Returned)
			}
			add(t.show(int(c.Trip.Version)), c.Invoked, c.Returned)
		}
	}
	for made, invoked := range open {
		add(t.perform(made, true), invoked, never)
	}
	add(t.show(len(t.History)), never-1, never) // the final read
	return operations
}

func isRetry(c Call, calls []Call) bool {
	return c.Key != "" && 1 < count(calls, func(other Call) bool {
		return other.Key == c.Key && other.action() == c.action() && other.Invoked <= c.Returned
	})
}

// advancesUnaided reports whether the server can get from one version to another by itself.
func (t timeline) advancesUnaided(from, to int) bool {
	return from <= to && to <= len(t.History) && !slices.ContainsFunc(t.History[from:to], func(c client.Change) bool {
		_, byPerson := cause(c)
		return byPerson
	})
}

func (t timeline) show(shown int) step {
	return func(version int) (bool, int) { return t.advancesUnaided(version, shown), shown }
}

// perform makes a version, or repeats the action that has just made it. Once the
// trip has moved on, only a retry succeeds.
func (t timeline) perform(made int, retry bool) step {
	return func(version int) (bool, int) {
		if version >= made {
			return retry || !slices.ContainsFunc(t.History[made:version], func(c client.Change) bool { return !isRevision(c) }), version
		}
		return t.advancesUnaided(version, made-1), made
	}
}

// refuse takes the earliest version that forbids the action, which leaves the
// most room for the other calls.
func (t timeline) refuse(c Call) step {
	return func(version int) (bool, int) {
		if !c.isAction() || c.Problem.Status != http.StatusConflict && c.Problem.Status != http.StatusPreconditionFailed {
			return false, version
		}
		for at := version; t.advancesUnaided(version, at); at++ {
			last := t.History[at-1]
			// An offer may have run out, or be a later one than the call named.
			expired := c.Problem.Code == "offer_expired" && last.Status == client.TripOffered
			// Whether the car had room is for checkBookings: it depends on other trips.
			noRoom := c.Problem.Code == "out_of_order" && c.Op == Start || c.Op == Assign && c.Problem.Code != "wrong_state"
			if expired || noRoom || t.explainsRefusal(c, at) || !c.action().allowedAfter(last) && (c.Op != Assign || last.Status == client.TripInProgress || last.Status.Ended()) {
				return true, at
			}
		}
		return false, version
	}
}
