package recovery

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	// One step of a comparison reads so many digests from each side, and so many trips.
	maxDigests  = 8192
	maxVersions = 200
	never       = math.MaxInt64
)

// Version is a trip and its money as one replica has them. Trip is nil if the replica has neither.
type Version struct {
	Node   string            `cbor:"1,keyasint"`
	Trip   *dispatch.Trip    `cbor:"2,keyasint,omitempty"`
	Ledger []partition.Entry `cbor:"3,keyasint,omitempty"`
}

// Difference is a trip on which a partition's replicas disagree.
type Difference struct {
	TripID   string
	Versions []Version
}

// Differences gives a page, which may be empty, of the trips after an id on which
// the replicas of a stopped partition conflict. next is empty after the last page.
func (s *Service) Differences(ctx context.Context, p int, after string) (page []Difference, next string, err error) {
	if err := s.checkPartition(p); err != nil {
		return nil, "", fault.New(fault.Invalid, "invalid_field", "%v", err)
	}
	if _, ok := partition.ParseTripID(after, s.Machines.Partitions()); !ok && after != "" {
		return nil, "", fault.New(fault.Invalid, "invalid_field", "cursor must be one that an earlier page returned")
	}
	all := s.survey(ctx).replicas(p)
	replicas, forked := candidates(all)
	if working, _ := quorum(all); working || !forked {
		return nil, "", fault.New(fault.Conflict, "no_conflict", "the replicas of partition %d are not in conflict", p)
	}
	var nodes []string
	for _, r := range replicas {
		if _, err := s.clock(ctx, r.node, p); err == nil { // the plan names any that cannot be read
			nodes = append(nodes, r.node)
		}
	}
	return s.compare(ctx, p, nodes, after)
}

// tally counts a partition's differences, and gives the time of the earliest.
func (s *Service) tally(ctx context.Context, rebuild *client.Rebuild, nodes []string) (since int64, err error) {
	since = never
	for after, more := "", true; more && err == nil; more = after != "" {
		var page []Difference
		page, after, err = s.compare(ctx, rebuild.Partition, nodes, after)
		rebuild.Differences += len(page)
		for _, d := range page {
			for _, v := range d.Versions {
				if at := v.aheadFrom(d.Versions); at != never {
					since = min(since, at)
					rebuild.Replicas[slices.IndexFunc(rebuild.Replicas, func(r client.SurvivingReplica) bool { return r.Node == v.Node })].Ahead++
				}
			}
		}
	}
	return since, err
}

func (s *Service) compare(ctx context.Context, p int, nodes []string, after string) (page []Difference, next string, err error) {
	hashes := map[string][]uint64{}
	for _, node := range nodes {
		digests, err := s.digests(ctx, node, digestsRequest{Partition: p, After: after})
		if err != nil {
			return nil, "", err
		}
		for _, d := range digests {
			hashes[d.TripID] = append(hashes[d.TripID], d.Hash)
		}
		if len(digests) == maxDigests { // beyond its last, this side is unknown
			last := digests[maxDigests-1].TripID
			next = min(cmp.Or(next, last), last)
		}
	}
	maps.DeleteFunc(hashes, func(id string, h []uint64) bool {
		return next != "" && id > next || len(h) == len(nodes) && slices.Min(h) == slices.Max(h)
	})
	ids := slices.Sorted(maps.Keys(hashes))
	if len(ids) == 0 {
		return nil, next, nil
	}
	if len(ids) > maxVersions {
		ids, next = ids[:maxVersions], ids[maxVersions-1]
	}

	page = make([]Difference, len(ids))
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		versions, err := s.versions(ctx, node, versionsRequest{Partition: p, TripIDs: ids})
		if err != nil {
			return nil, "", err
		}
		for i, v := range versions {
			page[i] = Difference{TripID: ids[i], Versions: append(page[i].Versions, v)}
		}
	}
	// Records also differ in what only the rules see.
	return slices.DeleteFunc(page, func(d Difference) bool {
		return !slices.ContainsFunc(d.Versions, func(v Version) bool { return v.aheadFrom(d.Versions) != never })
	}), next, nil
}

// aheadFrom is the time of the first change or ledger entry that this version has and another lacks, or never.
func (v Version) aheadFrom(others []Version) int64 {
	first := int64(never)
	for _, other := range others {
		for _, c := range v.history() {
			if !slices.Contains(other.history(), c) {
				first = min(first, c.Received())
			}
		}
		for _, e := range v.Ledger {
			if !slices.Contains(other.Ledger, e) {
				first = min(first, e.At)
			}
		}
	}
	return first
}

func (v Version) history() []dispatch.Change { return cmp.Or(v.Trip, &dispatch.Trip{}).History }

// The rest runs on the node that has the replica.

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
