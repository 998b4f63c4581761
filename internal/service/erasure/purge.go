package erasure

import (
	"context"
	"maps"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/store"
)

const (
	// purgedRecord is the node's own: the sweeps that its last purge followed.
	purgedRecord = "purged"
	purgeEvery   = 500 * time.Millisecond
	// A purge may rewrite all of a node's data, so the next waits purgeRest times as long as it took.
	purgeRest    = 5
	maxPurgeRest = time.Hour
)

// sweeps is the last sweep that has ended, by partition.
type sweeps map[int]uint64

// Purge clears this node's logs and files after each sweep, until ctx ends. It also does when a
// replica arrives or leaves, since an old copy of it may be from before a sweep.
func (s *Service) Purge(ctx context.Context) error {
	purged, err := store.LoadLocal[sweeps](s.config.Store, purgedRecord)
	if purged == nil {
		purged = &sweeps{}
	}
	var before sweeps
	var restUntil time.Time
	for err == nil && async.Sleep(ctx, purgeEvery) {
		now := s.swept()
		due, steady := !maps.Equal(now, *purged), maps.Equal(now, before) // the replicas hear of a sweep's end one by one
		s.purging.Store(due)
		if before = now; !due || !steady || time.Now().Before(restUntil) {
			continue
		}
		began := time.Now()
		if s.config.Host.Purge(ctx) != nil {
			continue // the node is stopping, or its disk has failed and stops it
		}
		purged, restUntil = &now, time.Now().Add(min(purgeRest*time.Since(began), maxPurgeRest))
		err = store.SaveLocal(s.config.Store, purgedRecord, now)
		s.purges.Add(1)
	}
	return err
}

func (s *Service) swept() sweeps {
	all := sweeps{}
	for id := range s.config.Machines.Partitions() {
		if m, err := s.config.Machines.EvenIfSealed(id); err == nil && m.Freeze().Swept != 0 {
			all[id] = m.Freeze().Swept
		}
	}
	return all
}
