package audit

import (
	"testing"
	"time"

	"github.com/hailring/hailring/client"
)

var pat = Person{client.ByDriver, "pat"}

// about is a call about pat that takes 10 ms. A write sets the name to that of its region.
func about(atTick time.Duration, op Op, region string) Call {
	return Call{Op: op, Person: pat, Field: Name, Key: region, Region: region, Invoked: atTick * ms, Returned: (atTick + 10) * ms, Done: true}
}

func unanswered(c Call) Call {
	c.Done, c.Error = false, "timeout"
	return c
}

// ends says what a node of each region shows of pat. One answer stands for both.
func ends(shown ...FinalPerson) func(*History) {
	return func(h *History) {
		for i, node := range []string{"west", "east"} {
			p := shown[i%len(shown)]
			p.Person, p.Node = pat, node
			h.People = append(h.People, p)
		}
	}
}

func named(name string) FinalPerson { return FinalPerson{Profile: &client.Profile{Name: name}} }

func TestPeopleConverge(t *testing.T) {
	barred, free, gone := FinalPerson{Profile: &client.Profile{Suspended: true}, Barred: true}, named(""), FinalPerson{}
	writes := withCalls(about(100, WriteProfile, "west"), about(200, WriteProfile, "east"))
	suspension, erasure := about(1100, Suspend, "west"), about(1100, Erase, "west")
	appearance := withCalls(about(100, Appear, "east"), erasure)

	expectVerdicts(t, []violation{
		{"the last write wins", "", federated(writes, ends(named("east")))},
		{"regions differ", "diverged profile", federated(writes, ends(named("east"), named("west")))},
		{"an older write wins", "diverged profile", federated(writes, ends(named("west")))},
		{"a write with no verdict comes late", "", federated(withCalls(unanswered(about(100, WriteProfile, "west")), about(200, WriteProfile, "east")), ends(named("west")))},
		{"a profile is lost", "diverged profile", federated(writes, ends(gone))},
		{"nobody wrote it", "diverged profile", federated(ends(named("north")))},

		{"a lift across the cut", "", federated(withCalls(suspension, about(1500, Lift, "east")), ends(barred))},
		{"it undoes the suspension", "undone suspension", federated(withCalls(suspension, about(1500, Lift, "east")), ends(free))},
		{"an older lift does", "undone suspension", federated(withCalls(about(500, Lift, "west"), suspension), ends(free))},
		{"a lift after the cut", "", federated(withCalls(suspension, about(2500, Lift, "east")), ends(free))},
		{"a lift is lost", "undone suspension", federated(withCalls(suspension, about(1500, Lift, "west")), ends(barred))},
		{"a suspended token works", "undone suspension", federated(withCalls(suspension), ends(barred, FinalPerson{Profile: barred.Profile}))},

		{"a revocation spreads", "", federated(withCalls(about(1100, Revoke, "west")), ends(FinalPerson{Revoked: true}))},
		{"it misses a region", "undone revocation", federated(withCalls(about(1100, Revoke, "west")), ends(FinalPerson{Revoked: true}, gone))},
		{"nobody revoked", "undone revocation", federated(ends(FinalPerson{Revoked: true}))},

		{"an erasure spreads", "", federated(writes, appearance, ends(gone))},
		{"an older write returns", "returned erasure", federated(writes, withCalls(erasure), ends(named("east")))},
		{"a write across the cut stays", "returned erasure", federated(withCalls(erasure, about(1500, WriteProfile, "east")), ends(named("east")))},
		{"a new profile after the cut", "", federated(withCalls(erasure, about(2500, WriteProfile, "east")), ends(named("east")))},
		{"a region keeps the driver", "returned erasure", federated(appearance, ends(gone), func(h *History) { h.Residents["west"] = []string{"pat"} })},
		{"a trip and the ledger keep the rider", "returned erasure", federated(func(h *History) {
			rita := Person{client.ByRider, "rita"}
			h.Calls, h.People = append(h.Calls, Call{Op: Erase, Person: rita, Done: true}), []FinalPerson{{Person: rita}}
		})},
	})
}
