package dispatch

import "fmt"

// PeopleStore is the part of a Store that regions share. Each put is listed in the partition's change feed.
type PeopleStore interface {
	Profile(p Person) *Profile
	// PutProfile lists the profile only if shared is true.
	PutProfile(p *Profile, shared bool)
	DeleteProfile(p Person)
	// Erased is the highest generation that SetErased has had for the person, or for a SettlementKey, or 0.
	Erased(p Person) int64
	// SetErased keeps only a hash of the person, under the first key that it is ever given.
	SetErased(p Person, generation int64, key HashKey)
	// Standings and the Keyring are partition 0's.
	Standing(h PersonHash) *Standing
	PutStanding(s *Standing)
	Keyring() Keyring
	PutKeyring(r Keyring)
}

// Entry is one record as regions exchange it. Exactly one field is set.
type Entry struct {
	Profile  *Profile  `cbor:"1,keyasint,omitempty"`
	Standing *Standing `cbor:"2,keyasint,omitempty"`
	Key      *HashKey  `cbor:"3,keyasint,omitempty"`
	// Resident is merged by a Move.
	Resident *Resident `cbor:"4,keyasint,omitempty"`
}

// Home is the id of the person at whose home the entry belongs. It is empty for one of partition 0.
func (e Entry) Home() string {
	if e.Profile != nil {
		return e.Profile.Person.ID
	}
	return ""
}

// PeopleCommand is a Command about people. It is of Version3. Exactly one field is set, but Revoked comes with a Merge.
type PeopleCommand struct {
	Edit *EditProfile `cbor:"1,keyasint,omitempty"`
	// Merge joins entries to the partition's records.
	Merge []Entry      `cbor:"2,keyasint,omitempty"`
	Drop  *DropProfile `cbor:"3,keyasint,omitempty"`
	// Mint adds a key, unless its cluster has one.
	Mint    *HashKey `cbor:"4,keyasint,omitempty"`
	Rate    *Rate    `cbor:"5,keyasint,omitempty"`
	Enforce *Enforce `cbor:"6,keyasint,omitempty"`
	Vacate  *Vacate  `cbor:"7,keyasint,omitempty"`
	// Revoked says whom the Merge's one Standing is about.
	Revoked *Revocation `cbor:"8,keyasint,omitempty"`
}

// EventTokensRevoked has the form of an event about a profile.
const EventTokensRevoked = "tokens.revoked"

// Revocation is what an EventTokensRevoked reports.
type Revocation struct {
	Holder Person `cbor:"1,keyasint"`
	Actor  string `cbor:"2,keyasint,omitempty"`
}

// DropProfile deletes a profile from before an erasure, and refuses every write of it that is still on its way.
type DropProfile struct {
	Person     Person  `cbor:"1,keyasint"`
	Generation int64   `cbor:"2,keyasint"`
	Key        HashKey `cbor:"3,keyasint"`
}

func (s *step) people(c *PeopleCommand) (result Result, err error) {
	switch {
	case c.Edit != nil:
		result = s.editProfile(c.Edit)
	case c.Merge != nil:
		if c.Revoked != nil {
			s.announceRevocation(c.Revoked, c.Merge[0].Standing)
		}
		for _, e := range c.Merge {
			s.mergeEntry(e)
		}
	case c.Drop != nil:
		s.dropProfile(c.Drop)
	case c.Rate != nil:
		result = s.rate(c.Rate)
	case c.Enforce != nil:
		s.enforce(c.Enforce)
	case c.Vacate != nil:
		result = s.vacate(c.Vacate)
	case c.Mint != nil:
		if _, minted := s.Keyring().Of(c.Mint.Cluster); !minted {
			s.mergeEntry(Entry{Key: c.Mint})
		}
	default:
		err = fmt.Errorf("%w: an empty command about people", ErrUnknownCommand)
	}
	return result, err
}

// announceRevocation is silent about a repeated command, and about somebody whose id is being erased.
func (s *step) announceRevocation(r *Revocation, next *Standing) {
	old := copyOr(s.Standing(next.Hash), Standing{})
	if old.RevokedBefore < next.RevokedBefore && s.Freeze().All(r.Holder.Role, r.Holder.ID) == nil {
		s.Emit(Event{Kind: EventTokensRevoked, RecordID: r.Holder.String(), Profile: &ProfileChange{Actor: r.Actor}})
	}
}

func (s *step) mergeEntry(e Entry) {
	switch {
	case e.Profile != nil:
		if p := s.profileAt(e.Profile.Person, e.Profile.Generation); p != nil {
			s.putProfile(p.Merge(e.Profile))
		}
	case e.Standing != nil:
		old := copyOr(s.Standing(e.Standing.Hash), Standing{})
		if merged := old.Merge(*e.Standing); merged != *old {
			s.PutStanding(&merged)
		}
	case e.Key != nil:
		if ring := s.Keyring().With(*e.Key); len(ring) > len(s.Keyring()) {
			s.PutKeyring(ring)
		}
	}
}

func (s *step) dropProfile(d *DropProfile) {
	if p := s.Profile(d.Person); p != nil && p.Generation < d.Generation {
		s.DeleteProfile(d.Person)
	}
	if d.Generation > s.Erased(d.Person) {
		s.SetErased(d.Person, d.Generation, d.Key)
	}
}
