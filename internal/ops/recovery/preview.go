package recovery

import (
	"context"
	"math"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

type digestsRequest struct {
	Partition int    `cbor:"1,keyasint"`
	After     string `cbor:"2,keyasint,omitempty"`
}

type versionsRequest struct {
	Partition int      `cbor:"1,keyasint"`
	TripIDs   []string `cbor:"2,keyasint"`
}

func (s *Service) serveClock(ctx context.Context, p int) (int64, error) {
	return preview(ctx, s, p, func(m *partition.Machine) (int64, error) {
		_, clock := m.OpenTrips()
		return clock, nil
	})
}

func (s *Service) serveDigests(ctx context.Context, r digestsRequest) ([]partition.Digest, error) {
	return preview(ctx, s, r.Partition, func(m *partition.Machine) ([]partition.Digest, error) { return m.Digests(r.After, maxDigests) })
}

func (s *Service) serveVersions(ctx context.Context, r versionsRequest) ([]Version, error) {
	return preview(ctx, s, r.Partition, func(m *partition.Machine) ([]Version, error) {
		trips, err := readTrips(m, r.TripIDs)
		versions := make([]Version, len(trips))
		for i := 0; i < len(trips) && err == nil; i++ {
			versions[i] = Version{Node: s.Peers.Self, Trip: trips[i]}
			versions[i].Ledger, err = m.Entries(partition.LedgerQuery{TripID: r.TripIDs[i], Limit: math.MaxInt})
		}
		return versions, err
	})
}

// readTrips gives nil for a trip that does not exist.
func readTrips(m *partition.Machine, ids []string) ([]*dispatch.Trip, error) {
	trips := make([]*dispatch.Trip, len(ids))
	for i, id := range ids {
		t, err := m.Trip(id)
		if err != nil {
			return nil, err
		}
		trips[i] = partition.Unexplained(t)
	}
	return trips, nil
}

// preview reads this node's replica as a rebuild would leave it.
func preview[T any](ctx context.Context, s *Service, p int, read func(*partition.Machine) (T, error)) (none T, err error) {
	if err := s.checkPartition(p); err != nil {
		return none, err
	}
	scratch := partition.NewSet(s.Machines.Partitions())
	capture, err := s.Host.Preview(ctx, p, func(p int, state replica.Reader) (replica.Machine, error) {
		machine, err := scratch.Open(p, state)
		return dispatchOnly{machine}, err
	})
	if err != nil {
		return none, err
	}
	defer capture.Close()
	machine, err := scratch.Open(p, capture)
	if err != nil {
		return none, err
	}
	defer machine.Close()
	return read(machine.(*partition.Machine))
}

// dispatchOnly passes over the commands of the catalog and of restores, which share the log.
type dispatchOnly struct{ replica.Machine }

func (m dispatchOnly) Apply(command []byte, wantReply bool) ([]byte, error) {
	if len(command) > 0 && command[0] >= partition.KeysEnd {
		return nil, nil
	}
	return m.Machine.Apply(command, wantReply)
}
