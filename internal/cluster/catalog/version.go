package catalog

import (
	"fmt"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
)

// Upgrade raises the cluster's version.
type Upgrade struct {
	To dispatch.Version `cbor:"1,keyasint"`
	// Checked is the Version of the catalog whose nodes all supported To. A later one
	// may list a node that does not.
	Checked uint64 `cbor:"2,keyasint"`
}

// ClusterVersion is the version that every node in the roster supports.
func (c *Catalog) ClusterVersion() dispatch.Version {
	return max(dispatch.Version1, c.FoundedAt, c.UpgradedTo)
}

func (c *Catalog) upgrade(u Upgrade, seen uint64) error {
	switch {
	case u.To > dispatch.Newest:
		return fmt.Errorf("the cluster is at version %d and this build can do only %d: upgrade this node", u.To, dispatch.Newest)
	case u.Checked != seen:
		return fault.New(fault.Conflict, "roster_changed", "the roster has changed since its nodes were checked")
	}
	c.UpgradedTo = max(c.UpgradedTo, u.To)
	return nil
}
