package partition

import (
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
)

// FollowVersion makes Version ask the catalog. Call it before any service starts.
func (s *Set) FollowVersion(version func() dispatch.Version) { s.version = version }

// Version is the cluster's, as this node knows it. It never falls. A proposer puts
// it in the command: a replica must not look, since it may hear of a rise at another time.
func (s *Set) Version() dispatch.Version { return s.version() }

// Require refuses a feature until the cluster has reached the version that brought it.
func (s *Set) Require(version dispatch.Version, feature string) error {
	if now := s.Version(); now < version {
		return fault.New(fault.Unavailable, "upgrade_pending",
			"%s needs cluster version %d, and the cluster is at %d until every node is upgraded: see hailring status", feature, version, now)
	}
	return nil
}
