package dispatch

import "slices"

const (
	// MaxProfileKeys is how many keys of metadata an edit may leave in a profile.
	MaxProfileKeys = 50
	// maxRemovedKeys is how many removed ones a profile remembers.
	maxRemovedKeys = 200
)

// The refusals of an EditProfile.
const (
	ProfileErased Code = "profile_erased"
	TooManyKeys   Code = "too_many_keys"
)

// The kinds of event about a profile.
const (
	EventProfileUpdated    = "profile.updated"
	EventProfileSuspended  = "profile.suspended"
	EventProfileReinstated = "profile.reinstated"
)

// ProfileChange is what an event about a profile reports. It names fields, and never has their values.
type ProfileChange struct {
	Fields []string `cbor:"1,keyasint,omitempty"`
	Actor  string   `cbor:"2,keyasint,omitempty"`
}

// EditProfile writes a profile, at the person's home. A nil field stays as it is.
type EditProfile struct {
	Person Person `cbor:"1,keyasint"`
	// Generation is the ErasedAt that was known when the request arrived.
	Generation int64 `cbor:"2,keyasint,omitempty"`
	Token      Token `cbor:"3,keyasint"`
	// Whole says that the caller sent every field, and so meant to write only those that differ.
	Whole    bool    `cbor:"4,keyasint,omitempty"`
	Name     *string `cbor:"5,keyasint,omitempty"`
	Phone    *string `cbor:"6,keyasint,omitempty"`
	Language *string `cbor:"7,keyasint,omitempty"`
	Card     *Card   `cbor:"8,keyasint,omitempty"`
	// Vehicles counts if SetVehicles is true, since nil is one of its values.
	Vehicles    []string `cbor:"9,keyasint"`
	SetVehicles bool     `cbor:"10,keyasint,omitempty"`
	// Metadata and NoMetadata are as a Patch's.
	Metadata   []Pair `cbor:"11,keyasint,omitempty"`
	NoMetadata bool   `cbor:"12,keyasint,omitempty"`
	// Suspended is only announced here. The person's Standing holds it.
	Suspended *bool  `cbor:"13,keyasint,omitempty"`
	Actor     string `cbor:"14,keyasint,omitempty"`
	// WasSuspended is the Standing that this request found, which an earlier try of it may have changed.
	WasSuspended bool `cbor:"15,keyasint,omitempty"`
}

// profileAt is a copy of the profile for a writer of that generation, or nil if an erasure has overtaken the writer.
func (s *step) profileAt(person Person, generation int64) *Profile {
	blank := Profile{Person: person, Generation: generation}
	p := copyOr(s.Profile(person), blank)
	switch {
	case generation < max(p.Generation, s.Erased(person)):
		return nil
	case generation > p.Generation:
		return &blank
	}
	return p
}

func (s *step) editProfile(e *EditProfile) Result {
	p := s.profileAt(e.Person, e.Generation)
	if p == nil {
		return Result{Refusal: refuse(ProfileErased, "the %s was erased while this request was on its way", e.Person.Role)}
	}
	if slices.Contains(p.Done, e.Token) {
		return Result{Profile: p}
	}
	if refusal := e.Check(p); refusal != nil {
		return Result{Refusal: refusal}
	}
	change := ProfileChange{Actor: e.Actor}
	note := func(field string, changed bool) {
		if changed {
			change.Fields = append(change.Fields, field)
		}
	}
	note("name", p.Name.write(e.Name, e.Whole, s.now))
	note("phone", p.Phone.write(e.Phone, e.Whole, s.now))
	note("language", p.Language.write(e.Language, e.Whole, s.now))
	note("card", p.Card.write(e.Card, e.Whole, s.now))
	note("vehicles", e.SetVehicles && p.Vehicles.write(&e.Vehicles, e.Whole, s.now))
	note("metadata", p.writeMetadata(e, s.now))
	p.Done, p.EditedAt = remember(p.Done, e.Token), max(s.now, p.EditedAt+1)
	switched := e.Suspended != nil && (*e.Suspended != e.WasSuspended || *e.Suspended != p.AnnouncedSuspended)
	if switched {
		p.AnnouncedSuspended = *e.Suspended
	}
	s.putProfile(p)

	announce := func(kind string, c ProfileChange) {
		s.Emit(Event{Kind: kind, RecordID: e.Person.String(), Number: p.EditedAt, Profile: &c})
	}
	if change.Fields != nil {
		announce(EventProfileUpdated, change)
	}
	if switched {
		announce(map[bool]string{true: EventProfileSuspended, false: EventProfileReinstated}[*e.Suspended], ProfileChange{Actor: e.Actor})
	}
	return Result{Profile: p}
}

// Check refuses an edit that the profile, which may be nil, has no room for. Two
// regions together can pass the limit, so an edit that adds nothing always fits.
func (e *EditProfile) Check(p *Profile) *Refusal {
	p = copyOr(p, Profile{})
	had := len(p.Pairs())
	if p.writeMetadata(e, 1); len(p.Pairs()) > max(had, MaxProfileKeys) {
		return refuse(TooManyKeys, "metadata may have at most %d keys, and would have %d", MaxProfileKeys, len(p.Pairs()))
	}
	return nil
}

// write reports whether the value has changed.
func (s *Stamped[T]) write(value *T, onlyIfChanged bool, now int64) (changed bool) {
	if value == nil {
		return false
	}
	if changed = compareEncoded(s.Value, *value) != 0; changed || !onlyIfChanged {
		*s = Stamped[T]{Value: *value, At: max(now, s.At+1)}
	}
	return changed
}

func (p *Profile) writeMetadata(e *EditProfile, now int64) (changed bool) {
	writes := slices.Clone(e.Metadata)
	for _, old := range p.Pairs() {
		if e.NoMetadata && !slices.ContainsFunc(e.Metadata, func(given Pair) bool { return given.Key == old.Key }) {
			writes = append(writes, Pair{Key: old.Key})
		}
	}
	var written []Stamped[Pair]
	for _, pair := range writes {
		m := Stamped[Pair]{Value: Pair{Key: pair.Key}}
		if i := slices.IndexFunc(p.Metadata, func(old Stamped[Pair]) bool { return old.Value.Key == pair.Key }); i >= 0 {
			m = p.Metadata[i]
		}
		if changed = m.write(&pair, e.Whole, max(now, p.MetadataFrom)) || changed; m.At != 0 {
			written = append(written, m)
		}
	}
	*p = *p.Merge(&Profile{Generation: p.Generation, Metadata: written})

	if pairs := p.Pairs(); len(p.Metadata)-len(pairs) > maxRemovedKeys {
		for _, m := range p.Metadata {
			p.MetadataFrom = max(p.MetadataFrom, m.At+1)
		}
		p.Metadata = nil
		for _, pair := range pairs {
			p.Metadata = append(p.Metadata, Stamped[Pair]{Value: pair, At: p.MetadataFrom})
		}
	}
	return changed
}

// putProfile tells other regions only of a real change, so that an echo stops here.
func (s *step) putProfile(p *Profile) {
	old := s.Profile(p.Person)
	s.PutProfile(p, old == nil || compareEncoded(old.Shared(), p.Shared()) != 0)
}
