package catalog

import (
	"slices"
	"strings"

	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/fault"
)

const maxSurgeOverrides = 256

// SurgeOverride is an operator's factor for pickups in a zone, from one time until another.
type SurgeOverride struct {
	ID     string     `cbor:"1,keyasint"`
	Zone   string     `cbor:"2,keyasint"`
	Factor fare.Ratio `cbor:"3,keyasint"`
	From   int64      `cbor:"4,keyasint,omitempty"`
	Until  int64      `cbor:"5,keyasint"`
	// Actor set it, at SetAt.
	Actor string `cbor:"6,keyasint,omitempty"`
	SetAt int64  `cbor:"7,keyasint"`
}

// InForce reports whether the override holds at a time.
func (o SurgeOverride) InForce(at int64) bool { return o.From <= at && at < o.Until }

// putSurge makes room, if it must, by dropping the overrides that have ended.
func (c *Catalog) putSurge(o SurgeOverride) error {
	c.Surges = slices.DeleteFunc(slices.Clone(c.Surges), func(other SurgeOverride) bool {
		return other.ID == o.ID || len(c.Surges) >= maxSurgeOverrides && other.Until <= o.SetAt
	})
	if len(c.Surges) >= maxSurgeOverrides {
		return fault.New(fault.Conflict, "too_many_overrides", "a cluster has at most %d overrides of surge that have not ended: delete one first", maxSurgeOverrides)
	}
	c.Surges = append(c.Surges, o)
	slices.SortFunc(c.Surges, func(a, b SurgeOverride) int { return strings.Compare(a.ID, b.ID) })
	return nil
}

func (c *Catalog) deleteSurge(id string) error {
	had := len(c.Surges)
	if c.Surges = slices.DeleteFunc(slices.Clone(c.Surges), func(o SurgeOverride) bool { return o.ID == id }); len(c.Surges) == had {
		return fault.New(fault.NotFound, "override_not_found", "there is no override of surge %q", id)
	}
	return nil
}
