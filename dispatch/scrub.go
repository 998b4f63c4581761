package dispatch

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/geo"
)

// coarseSteps is how many positions are left in a degree: about one a kilometre.
const coarseSteps = 100

// Scrubber makes copies of records without the people whom a Freeze's sweep covers.
type Scrubber struct {
	*Freeze
	// Met lists those whom the records have named so far.
	Met []PersonHash
}

// Covered is Find for the people whom the sweep covers. It notes them in Met.
func (s *Scrubber) Covered(role Party, id string) *Frozen {
	f := s.Find(role, id)
	if f == nil || f.Generation == 0 {
		return nil
	}
	for _, p := range s.All(role, id) {
		if p.Generation != 0 && !slices.Contains(s.Met, p.Hash) {
			s.Met = append(s.Met, p.Hash)
		}
	}
	return f
}

// rename reports whether it has replaced the id.
func (s *Scrubber) rename(role Party, id *string) bool {
	f := s.Covered(role, *id)
	if f != nil {
		*id = f.Pseudonym()
	}
	return f != nil
}

// renameNamed is rename for a name of the form "role:id".
func (s *Scrubber) renameNamed(name *string) bool {
	role, id, _ := strings.Cut(*name, ":")
	renamed := s.rename(Party(role), &id)
	if renamed {
		*name = role + ":" + id
	}
	return renamed
}

// Renamed reports whether this sweep has replaced the trip's rider or driver.
func (s *Scrubber) Renamed(t *Trip) bool {
	return s.isPseudonym(t.RiderID) || s.isPseudonym(t.DriverID)
}

// Names reports whether a posting names somebody whom the sweep covers, by id or already by pseudonym.
func (s *Scrubber) Names(p fare.Posting) bool {
	p = (&Scrubber{Freeze: s.Freeze}).Posting(p)
	return s.isPseudonym(p.RiderID) || slices.ContainsFunc(p.Lines, func(l fare.Line) bool {
		_, id, _ := strings.Cut(string(l.Account), ":")
		return s.isPseudonym(id)
	})
}

func (s *Scrubber) isPseudonym(id string) bool {
	return strings.HasPrefix(id, pseudonymPrefix) && slices.ContainsFunc(s.People, func(f Frozen) bool { return f.Pseudonym() == id })
}

// edited is a copy of the items, each of which has been through edit.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}

// Trip leaves what reports and the ledger need. A driver's erasure leaves the rider's own details too.
func (s *Scrubber) Trip(stored *Trip) *Trip {
	t := new(*stored)
	rider, driver := s.rename(ByRider, &t.RiderID), s.rename(ByDriver, &t.DriverID)
	renameDriver := func(id *string) { s.rename(ByDriver, id) }
	renameDriver(&t.NamedDriverID)
	renameDriver(&t.Attempt.DriverID)
	t.Excluded, t.Lapsed = edited(t.Excluded, renameDriver), edited(t.Lapsed, renameDriver)
	t.Candidates = edited(t.Candidates, func(c *Candidate) { renameDriver(&c.DriverID) })
	t.History = edited(t.History, func(c *Change) {
		if theirs := s.rename(ByDriver, &c.DriverID); (theirs || rider) && c.By != BySystem && !slices.Contains(ownReasons, c.Reason) {
			c.Reason = ""
		}
	})
	if a := t.Assignment; a != nil && a.Refusal != nil && s.Covered(ByDriver, quotedDriver(a.Refusal.Detail)) != nil {
		t.Assignment = new(*a)
		t.Assignment.Refusal = refuse(a.Refusal.Code, "the driver could not take the trip")
	}
	if driver {
		t.DriverErased, t.Vehicle = true, nil
	}
	if rider || driver {
		t.dropNotes()
	}
	if rider {
		t.dropRider()
	}
	if rider || driver && t.Hailed { // a hail's ends are where the car was
		t.Pickup, t.Dropoff = coarse(t.Pickup), coarse(t.Dropoff)
	}
	return t
}

// ownReasons are those of a person's change that are the rules' words, not the person's.
var ownReasons = []string{reasonDeclined, reasonDriverOffline, reasonDriverSuspended, reasonPlanChanged, ReasonNoShow}

// quotedDriver is the driver whom a refusal's detail names, or "".
func quotedDriver(detail string) string {
	_, rest, _ := strings.Cut(detail, `driver "`)
	quoted, _ := strconv.QuotedPrefix(`"` + rest)
	id, _ := strconv.Unquote(quoted)
	return id
}

// dropNotes removes the free text that may be by or about either party.
func (t *Trip) dropNotes() {
	if t.Review != nil {
		t.Review = &Review{Status: t.Review.Status, At: t.Review.At, Actor: t.Review.Actor}
	}
	t.Stops = edited(t.Stops, func(v *Via) {
		if v.Mark != nil {
			v.Mark = new(*v.Mark)
			v.Mark.Reason = ""
		}
	})
	t.Payment.Transfers = edited(t.Payment.Transfers, func(x *Transfer) {
		if x.Status == TransferPending && x.Waiver != "" { // with none, the attempt would charge the card
			x.Waiver = "erased"
		} else {
			x.Waiver = ""
		}
	})
}

// dropRider follows dropNotes, whose copies it changes. An empty Card still tells a card's trip from a cash one.
func (t *Trip) dropRider() {
	t.RiderErased, t.Details, t.Metadata, t.Requires, t.Proof = true, Details{}, nil, nil, nil
	if t.Card != nil {
		t.Card = &Card{}
	}
	for i, v := range t.Stops {
		if t.Stops[i] = (Via{ID: v.ID, Point: coarse(v.Point), Mark: v.Mark}); v.Mark != nil {
			v.Mark.Proof = nil
		}
	}
	for i := range t.Payment.Transfers {
		x := &t.Payment.Transfers[i]
		if x.Customers, x.Detail = nil, ""; x.Card != nil {
			x.Card = t.Card
		}
	}
}

func coarse(p geo.Point) geo.Point {
	return geo.Point{Lat: math.Round(p.Lat*coarseSteps) / coarseSteps, Lng: math.Round(p.Lng*coarseSteps) / coarseSteps}
}

// Erased is what an erasure leaves of a driver's record, which may be nil: only the id, which
// a Store need not keep, and any residence from after the erasure.
func (d *Driver) Erased(id string, generation int64) *Driver {
	if d == nil || d.Residence == nil || d.Residence.Generation < generation {
		return &Driver{ID: id}
	}
	return &Driver{ID: id, Residence: d.Residence, Offline: d.Residence.Offline, PlanVersion: d.PlanVersion + 1}
}

// Event keeps the event's type, time and amounts.
func (s *Scrubber) Event(e Event) Event {
	if e.Trip != nil {
		if e.Trip = s.Trip(e.Trip); s.Renamed(e.Trip) { // nothing acts on an event's transfers
			e.Trip.Payment.Transfers = edited(e.Trip.Payment.Transfers, func(x *Transfer) { x.Waiver = "" })
		}
	}
	if e.Transaction != nil && s.Renamed(e.Trip) {
		e.Transaction = new(*e.Transaction)
		e.Transaction.Reason = ""
		s.renameNamed(&e.Transaction.Actor)
	}
	if x := e.Settlement; x != nil {
		if x = new(*x); s.renameNamed((*string)(&x.Account)) {
			x.Key, x.Reason, x.Reference, e.Settlement = "", "", "", x
		}
	}
	if (e.Profile != nil || e.MovedTo != "") && s.renameNamed(&e.RecordID) && e.Profile != nil {
		e.Profile = new(*e.Profile)
		s.renameNamed(&e.Profile.Actor)
	}
	return e
}

// Posting keeps every amount. It keeps Stripe's references too, by which a later dispute is known.
func (s *Scrubber) Posting(p fare.Posting) fare.Posting {
	theirs := s.rename(ByRider, &p.RiderID)
	p.Lines = edited(p.Lines, func(l *fare.Line) { theirs = s.renameNamed((*string)(&l.Account)) || theirs })
	if s.renameNamed(&p.Actor) || theirs {
		if p.Reason = ""; p.Cause.Settles() {
			p.Reference = ""
		}
	}
	return p
}
