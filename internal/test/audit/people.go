package audit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
)

// The fields of a profile that are not keys of its metadata.
const (
	Name  = "name"
	Phone = "phone"
)

// stampSlack allows for the stamps of writes, which are whole milliseconds and may be moved up.
const stampSlack = 10 * time.Millisecond

// Person is a rider or a driver.
type Person struct {
	Role client.Party `json:"role"`
	ID   string       `json:"id"`
}

func (p Person) String() string { return string(p.Role) + " " + p.ID }

// FinalPerson is what one node said of a person at the end.
type FinalPerson struct {
	Person  Person          `json:"person"`
	Node    string          `json:"node"`
	Profile *client.Profile `json:"profile"`
	// Revoked and Barred say that their token from the start was refused as revoked, or else as suspended.
	Revoked bool `json:"revoked,omitempty"`
	Barred  bool `json:"barred,omitempty"`
}

func (p FinalPerson) suspended() bool { return p.Profile != nil && p.Profile.Suspended }

// fields has those that are set.
func (p FinalPerson) fields() map[string]string {
	fields := map[string]string{}
	if p.Profile != nil {
		fields[Name], fields[Phone] = p.Profile.Name, p.Profile.Phone
		maps.Copy(fields, p.Profile.Metadata)
	}
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	return fields
}

// Converged reports whether the nodes' answers about people are what the calls require.
func Converged(h *History) bool {
	converged, r := true, index(h)
	for _, run := range []check{checkProfiles, checkSuspensions, checkRevocations, checkErasures, checkResidences} {
		run(r, func(string, ...any) { converged = false })
	}
	return converged
}

// tried gives the calls of a kind about a person that may have taken effect.
func (r record) tried(p Person, op Op) []Call {
	return slices.DeleteFunc(slices.Clone(r.callsAbout[p]), func(c Call) bool { return c.Op != op || !c.Succeeded() && !c.Unknown() })
}

// unaware reports whether a call was certainly done before its region knew of another.
func (r record) unaware(c, of Call) bool {
	apart := func(s Separation) bool { return !s.OneWay && s.From <= of.Invoked && c.Returned <= s.Until }
	return c.Succeeded() && (c.Returned < of.Invoked || c.Region != of.Region && slices.ContainsFunc(r.Separations, apart))
}

// checkProfiles checks that all nodes show one profile, in which each field has its last write.
func checkProfiles(r record, report reporter) {
	first := map[Person]FinalPerson{}
	for _, p := range r.People {
		if other, seen := first[p.Person]; seen {
			if !reflect.DeepEqual(p.Profile, other.Profile) {
				report("%v has the profile %+v at %s, and %+v at %s", p.Person, p.Profile, p.Node, other.Profile, other.Node)
			}
			continue
		}
		first[p.Person] = p
		writes, fields := r.tried(p.Person, WriteProfile), p.fields()
		for field, value := range fields {
			if !slices.ContainsFunc(writes, func(c Call) bool { return c.Field == field && c.Key == value }) {
				report("%v has %q as %s, which nobody wrote", p.Person, value, field)
			}
		}
		for _, w := range writes {
			mayBeLater := func(c Call) bool {
				return c.Field == w.Field && c.Key == fields[w.Field] && (c.Unknown() || c.Returned+stampSlack >= w.Invoked)
			}
			if w.Succeeded() && len(r.tried(p.Person, Erase)) == 0 && !slices.ContainsFunc(writes, mayBeLater) {
				report("%v has %q as %s, though %s acknowledged the later %q at %v", p.Person, fields[w.Field], w.Field, w.Node, w.Key, w.Returned)
			}
		}
	}
}

// checkSuspensions checks that only a lift which has seen a suspension ends it, that such a lift does, and that tokens follow.
func checkSuspensions(r record, report reporter) {
	for _, p := range r.People {
		suspensions, lifts, mayStand := r.tried(p.Person, Suspend), r.tried(p.Person, Lift), false
		for _, s := range suspensions {
			if s.Succeeded() && !p.suspended() && !slices.ContainsFunc(lifts, func(lift Call) bool { return !r.unaware(lift, s) }) {
				report("%s does not show %v as suspended, though no lift had seen the suspension of %v", p.Node, p.Person, s.Returned)
			}
			mayStand = mayStand || s.Unknown() || !slices.ContainsFunc(lifts, func(lift Call) bool {
				return lift.Succeeded() && lift.Region == s.Region && lift.Invoked > s.Returned
			})
		}
		if p.suspended() && !mayStand {
			report("%s shows %v as suspended, though every suspension was lifted", p.Node, p.Person)
		}
		if p.Profile != nil && !p.Revoked && p.Barred != p.suspended() {
			report("%s shows %v with suspended %v, and refuses their token: %v", p.Node, p.Person, p.suspended(), p.Barred)
		}
	}
}

// checkRevocations checks that every node refuses the tokens that were revoked, and no others.
func checkRevocations(r record, report reporter) {
	for _, p := range r.People {
		revocations := r.tried(p.Person, Revoke)
		if !p.Revoked && slices.ContainsFunc(revocations, Call.Succeeded) {
			report("%s accepts a revoked token of %v", p.Node, p.Person)
		} else if p.Revoked && len(revocations)+len(r.tried(p.Person, Erase)) == 0 {
			report("%s refuses a token of %v that nobody revoked", p.Node, p.Person)
		}
	}
}

// checkErasures checks that nothing is left, in any region, of what was written without knowing of a person's erasure.
func checkErasures(r record, report reporter) {
	checked := map[Person]bool{}
	for _, p := range r.People {
		erasures := slices.DeleteFunc(r.tried(p.Person, Erase), Call.Unknown)
		mayStay := func(c Call) bool { return !slices.ContainsFunc(erasures, func(e Call) bool { return r.unaware(c, e) }) }
		if len(erasures) == 0 {
			continue
		}
		writes := r.tried(p.Person, WriteProfile)
		for field, value := range p.fields() {
			if !slices.ContainsFunc(writes, func(c Call) bool { return c.Key == value && mayStay(c) }) {
				report("%s shows the %s of %v, who was erased at %v", p.Node, field, p.Person, erasures[0].Returned)
			}
		}
		if checked[p.Person] {
			continue
		}
		checked[p.Person] = true
		if regions := r.regionsWith(p.Person.ID); len(regions) > 0 && !slices.ContainsFunc(r.tried(p.Person, Appear), mayStay) {
			report("the regions %q list %v, who was erased at %v", regions, p.Person, erasures[0].Returned)
		}
		for _, trip := range r.Trips {
			if trip.RiderID == p.Person.ID {
				report("trip %s names %v, who was erased at %v", trip.ID, p.Person, erasures[0].Returned)
			}
		}
		if slices.ContainsFunc(r.Ledger, func(e client.LedgerEntry) bool { return e.Account == string(p.Person.Role)+":"+p.Person.ID }) {
			report("the ledger names %v, who was erased at %v", p.Person, erasures[0].Returned)
		}
	}
}

// anonymous reports whether a trip has lost its rider's id to an erasure that somebody asked for.
func (r record) anonymous(trip client.Trip) bool {
	return slices.ContainsFunc(r.callsOn[trip.ID], func(c Call) bool {
		return c.Op == Request && c.Request.RiderID != trip.RiderID && len(r.tried(Person{client.ByRider, c.Request.RiderID}, Erase)) > 0
	})
}

func describePeople(h *History) string {
	done := func(op Op) int { return count(h.Calls, func(c Call) bool { return c.Op == op && c.Succeeded() }) }
	return fmt.Sprintf("%d profile writes, %d suspensions, %d lifts, %d revocations, %d erasures", done(WriteProfile), done(Suspend), done(Lift), done(Revoke), done(Erase))
}
