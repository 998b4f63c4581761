package overview

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/textmatch"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxPeople = 30
	// scanTime is how long a node reads profiles for one search. It leaves time to answer within askTimeout.
	scanTime = time.Second
	// A number is taken for the end of a phone's once it has this many digits.
	minPhoneDigits = 4
)

type peoplePart struct {
	Found      []personFound `cbor:"1,keyasint,omitempty"`
	Unfinished bool          `cbor:"2,keyasint,omitempty"`
}

type personFound struct {
	dispatch.Person `cbor:"1,keyasint"`
	Name            string `cbor:"2,keyasint,omitempty"`
	Phone           string `cbor:"3,keyasint,omitempty"`
	Cost            int    `cbor:"4,keyasint"`
	Profile         bool   `cbor:"5,keyasint,omitempty"`
}

// People finds riders and drivers by id, name or phone: those with a profile, a position or an open trip.
func (s *Service) People(ctx context.Context, text string) client.PeopleFound {
	parts, partial := s.people.cover(ctx, text)
	var all []personFound
	for _, part := range parts {
		all, partial = append(all, part.Found...), partial || part.Unfinished
	}
	found := client.PeopleFound{Partial: partial}
	for _, p := range likeliestPeople(all) {
		found.People = append(found.People, client.PersonFound{Role: client.Party(p.Role), ID: p.ID, Name: p.Name, Phone: p.Phone})
	}
	return found
}

// likeliestPeople has each person once, by their profile if that matched.
func likeliestPeople(all []personFound) []personFound {
	best := map[dispatch.Person]personFound{}
	for _, p := range all {
		if other, seen := best[p.Person]; !seen || p.Profile || !other.Profile && p.Cost < other.Cost {
			best[p.Person] = p
		}
	}
	all = all[:0]
	for _, p := range best {
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b personFound) int {
		return cmp.Or(cmp.Compare(a.Cost, b.Cost), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Role, b.Role))
	})
	return all[:min(len(all), maxPeople)]
}

func (s *Service) readPeople(text string, machines map[int]*partition.Machine) (part peoplePart) {
	costOf, until := personMatcher(text), time.Now().Add(scanTime)
	consider := func(p personFound) {
		var ok bool
		if p.Cost, ok = costOf(p); ok {
			if part.Found = append(part.Found, p); len(part.Found) > 100*maxPeople {
				part.Found = likeliestPeople(part.Found)
			}
		}
	}
	homes := make([]bool, s.config.Machines.Partitions())
	for p, machine := range machines {
		homes[p] = true
		open, _ := machine.OpenTrips()
		for _, t := range open {
			rider, contact := personFound{Person: dispatch.Person{Role: dispatch.ByRider, ID: t.RiderID}}, t.Details.Contact
			// Any other contact may be a passenger, whose own bookings must not be billed to this rider.
			if number := digitsOf(contact.Phone); number != "" && number == digitsOf(t.RiderID) {
				rider.Name, rider.Phone = contact.Name, contact.Phone
			}
			consider(rider)
		}
		err := machine.EachProfile(dispatch.Person{}, func(p *dispatch.Profile) bool {
			consider(personFound{Person: p.Person, Name: p.Name.Value, Phone: p.Phone.Value, Profile: true})
			part.Unfinished = part.Unfinished || time.Now().After(until)
			return !part.Unfinished
		})
		part.Unfinished = part.Unfinished || err != nil
	}
	var drivers []string // they are matched outside the tracker's lock
	s.config.Tracker.EachAtHome(homes, func(_ int, id string, _ geo.Point) { drivers = append(drivers, id) })
	for _, id := range drivers {
		consider(personFound{Person: dispatch.Person{Role: dispatch.ByDriver, ID: id}})
	}
	part.Found = likeliestPeople(part.Found)
	return part
}

// personMatcher takes a number for the end of a phone's, since callers leave out the country and add a leading 0.
func personMatcher(text string) func(personFound) (cost int, ok bool) {
	query, number := textmatch.Fold(text), strings.TrimLeft(digitsOf(text), "0")
	isPhone := len(number) >= minPhoneDigits && !strings.ContainsFunc(text, unicode.IsLetter)
	return func(p personFound) (int, bool) {
		if isPhone && strings.HasSuffix(digitsOf(p.Phone), number) {
			return 0, true
		}
		if cost, ok := query.Cost(textmatch.Fold(p.Name)); ok {
			return cost, true
		}
		return query.Cost(textmatch.Fold(p.ID))
	}
}

func digitsOf(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), "")
}
