package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hailring/hailring/internal/base/fault"
)

// MaxRegions bounds the probes and the replication that each region pays for.
const MaxRegions = 16

// Region is one cluster of a federation, which may be this one. It is of dispatch.Version3.
type Region struct {
	Name string   `cbor:"1,keyasint"`
	URLs []string `cbor:"2,keyasint"`
	// Area is packed by fencefile.Encode.
	Area []byte `cbor:"3,keyasint"`
	// Reclaimed rises whenever this cluster takes the region's drivers.
	Reclaimed int64 `cbor:"4,keyasint,omitempty"`
	// Synced is as of the last time that this cluster had read all of the region's changes.
	Synced Synced `cbor:"5,keyasint"`
}

// Synced says which upheavals a cluster has caught up with.
type Synced struct {
	// Incarnation is this cluster's.
	Incarnation string `cbor:"1,keyasint"`
	// Reclaimed is the other region's, for this one.
	Reclaimed int64 `cbor:"2,keyasint,omitempty"`
}

// RegionChange names this cluster, or else changes one region by the fields that it has.
type RegionChange struct {
	Name    string   `cbor:"1,keyasint"`
	Own     bool     `cbor:"2,keyasint,omitempty"`
	URLs    []string `cbor:"3,keyasint,omitempty"` // with Area; it adds a missing region
	Area    []byte   `cbor:"4,keyasint,omitempty"`
	Delete  bool     `cbor:"5,keyasint,omitempty"`
	Reclaim int64    `cbor:"6,keyasint,omitempty"` // the time
	Synced  *Synced  `cbor:"7,keyasint,omitempty"`
}

// Incarnation changes whenever the cluster may have forgotten writes: a backup is
// restored into a new cluster, and a recovery makes the Version leap.
func (c *Catalog) Incarnation() string {
	return fmt.Sprintf("%s.%d", c.Cluster, c.Version/recoveryLeap)
}

// Region finds a region, or gives the refusal for an unknown one.
func (c *Catalog) Region(name string) (Region, error) {
	for _, r := range c.Regions {
		if r.Name == name {
			return r, nil
		}
	}
	return Region{}, fault.New(fault.NotFound, "region_not_found", "there is no region %.100q", name)
}

func (c *Catalog) changeRegion(change RegionChange) error {
	if change.Own {
		if c.OwnRegion = cmp.Or(c.OwnRegion, change.Name); c.OwnRegion != change.Name {
			return fault.New(fault.Conflict, "region_named", "this cluster is already region %q, and its trips' ids carry that name", c.OwnRegion)
		}
		return nil
	}
	r, err := c.Region(change.Name)
	switch {
	case err != nil && change.URLs == nil:
		return err
	case err != nil && len(c.Regions) >= MaxRegions:
		return fault.New(fault.Conflict, "too_many_regions", "there can be at most %d regions", MaxRegions)
	case err != nil:
		r = Region{Name: change.Name, Synced: Synced{Incarnation: c.Incarnation()}}
	}
	if change.URLs != nil {
		r.URLs, r.Area = change.URLs, change.Area
	}
	if change.Reclaim != 0 {
		r.Reclaimed = max(change.Reclaim, r.Reclaimed+1)
	}
	r.Synced = *cmp.Or(change.Synced, &r.Synced)
	c.Regions = slices.DeleteFunc(slices.Clone(c.Regions), func(other Region) bool { return other.Name == r.Name })
	if !change.Delete {
		c.Regions = append(c.Regions, r)
		slices.SortFunc(c.Regions, func(a, b Region) int { return cmp.Compare(a.Name, b.Name) })
	}
	return nil
}
