package dispatch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// Person is a rider or a driver. For a Standing it may be the holder of any other role's token too.
type Person struct {
	Role Party  `cbor:"1,keyasint"`
	ID   string `cbor:"2,keyasint"`
}

// String gives "role:id".
func (p Person) String() string { return string(p.Role) + ":" + p.ID }

// HashKey hides who a Standing is about. A cluster mints its own, and learns those of other regions.
type HashKey struct {
	Cluster string   `cbor:"1,keyasint"`
	Secret  [16]byte `cbor:"2,keyasint"`
}

// PersonHash stands for a person under one HashKey.
type PersonHash [16]byte

func (h PersonHash) String() string { return hex.EncodeToString(h[:]) }

// Hash is SHA-256 of the secret and the person, cut to half, which rules out length
// extension. Unlike an HMAC it takes one block and no allocation, so every request can afford it.
func (k HashKey) Hash(p Person) PersonHash {
	var room [192]byte
	text := append(append(append(append(room[:0], k.Secret[:]...), p.Role...), ':'), p.ID...)
	sum := sha256.Sum256(text)
	return PersonHash(sum[:len(PersonHash{})])
}

// Standing says what has been cut of one person's access, and is the tombstone of an
// erasure. It is of Version3. Every field only rises, so copies merge in any order.
//
// Only a key's own cluster suspends under it, and a lift covers only the suspensions
// that it has seen. So no older or unaware write undoes a suspension.
type Standing struct {
	Hash          PersonHash `cbor:"1,keyasint"`
	SuspendedAt   int64      `cbor:"2,keyasint,omitempty"`
	LiftedThrough int64      `cbor:"3,keyasint,omitempty"`
	// RevokedBefore refuses the tokens that were issued earlier.
	RevokedBefore int64 `cbor:"4,keyasint,omitempty"`
	// ErasedAt is the lowest Generation that a Profile may have.
	ErasedAt int64 `cbor:"5,keyasint,omitempty"`
}

// Suspended reports whether a suspension under this hash is in force.
func (s Standing) Suspended() bool { return s.SuspendedAt > s.LiftedThrough }

// Merge joins two copies of one Standing.
func (s Standing) Merge(other Standing) Standing {
	return Standing{
		Hash: other.Hash, SuspendedAt: max(s.SuspendedAt, other.SuspendedAt), LiftedThrough: max(s.LiftedThrough, other.LiftedThrough),
		RevokedBefore: max(s.RevokedBefore, other.RevokedBefore), ErasedAt: max(s.ErasedAt, other.ErasedAt),
	}
}

// Keyring is the grow-only set of every region's HashKey, sorted by secret.
type Keyring []HashKey

// With adds a key to a copy of the ring, or returns the ring itself if it has the key.
func (r Keyring) With(k HashKey) Keyring {
	i, found := slices.BinarySearchFunc(r, k, func(a, b HashKey) int { return bytes.Compare(a.Secret[:], b.Secret[:]) })
	if found {
		return r
	}
	return slices.Concat(r[:i], Keyring{k}, r[i:])
}

// Of finds a cluster's own key.
func (r Keyring) Of(cluster string) (HashKey, bool) {
	if i := slices.IndexFunc(r, func(k HashKey) bool { return k.Cluster == cluster }); i >= 0 {
		return r[i], true
	}
	return HashKey{}, false
}

// Standings is all of a cluster's, with the keys that they are under.
type Standings struct {
	Keys   Keyring
	ByHash map[PersonHash]Standing
}

// Access is one person's standings under every key, joined.
type Access struct {
	Suspended               bool
	RevokedBefore, ErasedAt int64
}

// Add merges in an entry that is a key or a standing.
func (s *Standings) Add(e Entry) {
	switch {
	case e.Key != nil:
		s.Keys = s.Keys.With(*e.Key)
	case e.Standing != nil:
		if s.ByHash == nil {
			s.ByHash = map[PersonHash]Standing{}
		}
		s.ByHash[e.Standing.Hash] = s.ByHash[e.Standing.Hash].Merge(*e.Standing)
	}
}

// Of allocates nothing.
func (s *Standings) Of(p Person) (a Access) {
	for _, k := range s.Keys {
		found := s.ByHash[k.Hash(p)]
		a = Access{a.Suspended || found.Suspended(), max(a.RevokedBefore, found.RevokedBefore), max(a.ErasedAt, found.ErasedAt)}
	}
	return a
}

// The next four give the entries that make a change, once they are merged.

// Suspend makes a new suspension even if one is in force, so that a lift which has seen only that one leaves this.
func (s *Standings) Suspend(p Person, own HashKey, now int64) []Entry {
	last := s.ByHash[own.Hash(p)]
	return []Entry{{Standing: &Standing{Hash: own.Hash(p), SuspendedAt: max(now, last.SuspendedAt+1, last.LiftedThrough+1)}}}
}

// Lift ends every suspension that s holds.
func (s *Standings) Lift(p Person) (entries []Entry) {
	for _, k := range s.Keys {
		if found := s.ByHash[k.Hash(p)]; found.Suspended() {
			entries = append(entries, Entry{Standing: &Standing{Hash: found.Hash, LiftedThrough: found.SuspendedAt}})
		}
	}
	return entries
}

// Revoke refuses the tokens that were issued before a time.
func Revoke(p Person, own HashKey, before int64) []Entry {
	return []Entry{{Standing: &Standing{Hash: own.Hash(p), RevokedBefore: before}}}
}

// Erase begins a new generation of the person's profile.
func (s *Standings) Erase(p Person, own HashKey, now int64) []Entry {
	return []Entry{{Standing: &Standing{Hash: own.Hash(p), ErasedAt: max(now, s.Of(p).ErasedAt+1)}}}
}
