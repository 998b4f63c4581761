package people

import (
	"sync/atomic"
	"time"
)

// Stats is one node's.
type Stats struct {
	// Standings and Suspended count the whole cluster's, as this node has them in memory.
	Standings, Suspended int
	// Age is how long ago they were last read from partition 0's leader, or the node started.
	Age time.Duration
	// Revocations were made here, and RevokedSeen counts the requests that they have refused.
	Revocations, RevokedSeen, VehiclesFreed uint64
}

type counts struct {
	revocations, revokedSeen, vehiclesFreed atomic.Uint64
	followed                                atomic.Pointer[time.Time]
}

// Stats reads the counters.
func (s *Service) Stats() Stats {
	s.table.mu.RLock()
	defer s.table.mu.RUnlock()
	return Stats{
		Standings: len(s.table.standings.ByHash), Suspended: s.table.suspended, Age: time.Since(*s.counts.followed.Load()),
		Revocations: s.counts.revocations.Load(), RevokedSeen: s.counts.revokedSeen.Load(), VehiclesFreed: s.counts.vehiclesFreed.Load(),
	}
}
