package partition

import (
	"maps"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// peopleRecords are the tables of dispatch.PeopleStore.
type peopleRecords struct {
	profiles  table[dispatch.Profile]  // by Person.String; a zero one is deleted
	standings table[dispatch.Standing] // by hash
	keyrings  table[dispatch.Keyring]  // by sharedKeys or noteKeys
	erased    table[int64]             // by hash
}

// The two keyrings: every region's keys, and the one under which this partition notes erasures.
const sharedKeys, noteKeys = "s", "n"

func (m *Machine) peopleParts() []part {
	d := &m.draft
	return []part{
		m.profiles.declare(d, layout[dispatch.Profile]{prefix: keyProfile, write: writeProfile}),
		m.standings.declare(d, layout[dispatch.Standing]{prefix: keyStanding}),
		m.keyrings.declare(d, layout[dispatch.Keyring]{prefix: keyKeyring}),
		m.erased.declare(d, layout[int64]{prefix: keyErasedNote}),
		{load: m.loadChanges, flush: d.flushChanges, publish: func() { m.changes = d.changes }},
	}
}

func writeProfile(w replica.Writer, key []byte, p *dispatch.Profile) {
	if p.Person == (dispatch.Person{}) {
		w.Delete(key)
	} else {
		w.Set(key, wire.Marshal(p))
	}
}

// Profile is the profile as this replica knows it, or nil.
func (m *Machine) Profile(p dispatch.Person) (*dispatch.Profile, error) {
	return m.profiles.published(p.String())
}

// EachProfile visits the profiles that follow a person's, or all after the zero Person, until visit returns false.
func (m *Machine) EachProfile(after dispatch.Person, visit func(*dispatch.Profile) bool) error {
	return m.readError(scan(m.disk, key(keyProfile, after.String()+"\x00"), []byte{keyProfile + 1}, func(_ []byte, p *dispatch.Profile) bool { return visit(p) }))
}

// DriversInPlay lists those who are busy, off duty or queued. It reads only memory.
func (m *Machine) DriversInPlay() []*dispatch.Driver {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.drivers.live))
}

// DriversInVehicles lists the ids of those who have one. It reads only memory.
func (m *Machine) DriversInVehicles() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.driven))
}

func (d *draft) Profile(p dispatch.Person) *dispatch.Profile {
	if stored := d.profiles.get(p.String()); stored != nil && stored.Person == p {
		return stored
	}
	return nil
}

func (d *draft) PutProfile(p *dispatch.Profile, shared bool) {
	if d.profiles.changed[p.Person.String()] = p; shared {
		d.listChange(key(keyProfile, p.Person.String()))
	}
}

func (d *draft) DeleteProfile(p dispatch.Person) {
	d.profiles.changed[p.String()] = &dispatch.Profile{}
	d.unlistChange(key(keyProfile, p.String()))
}

func (d *draft) Erased(p dispatch.Person) int64 {
	if ring := d.keyrings.get(noteKeys); ring != nil {
		if generation := d.erased.get(hashID((*ring)[0].Hash(p))); generation != nil {
			return *generation
		}
	}
	return 0
}

func (d *draft) SetErased(p dispatch.Person, generation int64, k dispatch.HashKey) {
	if ring := d.keyrings.get(noteKeys); ring != nil {
		k = (*ring)[0]
	} else {
		d.keyrings.changed[noteKeys] = &dispatch.Keyring{k}
	}
	d.erased.changed[hashID(k.Hash(p))] = &generation
}

func hashID(h dispatch.PersonHash) string { return string(h[:]) }

func (d *draft) Standing(h dispatch.PersonHash) *dispatch.Standing { return d.standings.get(hashID(h)) }

func (d *draft) PutStanding(s *dispatch.Standing) {
	d.standings.changed[hashID(s.Hash)] = s
	d.beginErasure(s)
	d.listChange(key(keyStanding, hashID(s.Hash)))
}

func (d *draft) Keyring() dispatch.Keyring {
	if ring := d.keyrings.get(sharedKeys); ring != nil {
		return *ring
	}
	return nil
}

func (d *draft) PutKeyring(r dispatch.Keyring) {
	d.keyrings.changed[sharedKeys] = &r
	d.listChange(key(keyKeyring, sharedKeys))
}
