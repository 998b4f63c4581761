package node

import (
	"errors"
	"fmt"
	"os"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/store"
)

// Salvage gives a directory that was refused as an old copy a new node id. Its replicas
// then stay halted and never vote, but a recovery can rebuild their partitions from them.
func Salvage(dir string) (id string, err error) {
	if _, err := os.Stat(dir); err != nil {
		return "", err
	}
	s, err := store.Open(store.Config{Dir: dir, Newest: uint8(dispatch.Newest)})
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if refused, err := lineage.Refused(s); err != nil {
		return "", err
	} else if !refused {
		return "", fmt.Errorf("data directory %s has not been refused as an old copy: start it with hailring serve", dir)
	}
	self := newIdentity()
	if err := store.SaveLocal(s, identityRecord, self); err != nil {
		return "", err
	}
	return self.ID, lineage.Pardon(s)
}
