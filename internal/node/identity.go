package node

import (
	"crypto/rand"
	"strings"

	"github.com/hailring/hailring/internal/cluster/store"
)

const identityRecord = "identity"

// identity lives in the database beside the votes that were cast in its name,
// so a node that loses those is a new node.
type identity struct {
	ID   string `cbor:"1,keyasint"`
	Boot uint64 `cbor:"2,keyasint"`
}

func newIdentity() *identity { return &identity{ID: strings.ToLower(rand.Text()[:12])} }

func nextBoot(s *store.Store) (identity, error) {
	self, err := store.LoadLocal[identity](s, identityRecord)
	if err != nil {
		return identity{}, err
	}
	if self == nil {
		self = newIdentity()
	}
	self.Boot++
	return *self, store.SaveLocal(s, identityRecord, self)
}
