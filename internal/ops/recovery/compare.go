package recovery

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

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
// a partition's replicas conflict. next is empty after the last page.
func (s *Service) Differences(ctx context.Context, p int, after string) (page []Difference, next string, err error) {
	if err := s.checkPartition(p); err != nil {
		return nil, "", fault.InvalidField("%v", err)
	}
	if _, ok := partition.ParseTripID(after, s.Machines.Partitions()); !ok && after != "" {
		return nil, "", fault.InvalidField("cursor must be one that an earlier page returned")
	}
	compared := s.conflicting(ctx, s.survey(ctx), p)
	if len(compared.nodes) == 0 {
		return nil, "", fault.New(fault.Conflict, "no_conflict", "the replicas of partition %d are not in conflict", p)
	}
	return s.compare(ctx, p, compared, after)
}

// sides are the nodes whose replicas of one partition are compared.
type sides struct {
	nodes []string
	// leader is set if the partition goes on without those. Only what it lacks counts then.
	leader string
}

func (s *Service) conflicting(ctx context.Context, found survey, p int) (compared sides) {
	replicas := found.replicas(p)
	if working, leader := quorum(replicas); leader != nil {
		compared.leader = leader.node
		replicas = slices.DeleteFunc(replicas, func(r located) bool {
			return !r.haltedBy(replica.HaltConflict) || !r.hasAny(s.Peers.Witness.Forked())
		})
	} else if sound, forked := candidates(replicas); forked && !working {
		replicas = sound
	} else {
		return compared
	}
	for _, r := range replicas {
		if _, err := s.clock(ctx, r.node, p); err == nil { // one that cannot be read has nothing to offer
			compared.nodes = append(compared.nodes, r.node)
		}
	}
	return compared
}

// ahead gives, for each side that has something of the trip which another lacks, the time of the first such thing.
func (c sides) ahead(d Difference) map[string]int64 {
	others := slices.DeleteFunc(slices.Clone(d.Versions), func(v Version) bool { return c.leader != "" && v.Node != c.leader })
	ahead := map[string]int64{}
	for _, v := range d.Versions {
		if at := v.aheadFrom(others); at != never {
			ahead[v.Node] = at
		}
	}
	return ahead
}

// counts sums up a partition's differences.
type counts struct {
	trips int
	ahead map[string]int // by node
	since int64          // the time of the earliest
}

func (s *Service) tally(ctx context.Context, p int, compared sides) (sum counts, err error) {
	sum = counts{ahead: map[string]int{}, since: never}
	for after, more := "", true; more && err == nil; more = after != "" {
		var page []Difference
		page, after, err = s.compare(ctx, p, compared, after)
		sum.trips += len(page)
		for _, d := range page {
			for node, at := range compared.ahead(d) {
				sum.since = min(sum.since, at)
				sum.ahead[node]++
			}
		}
	}
	return sum, err
}

func (s *Service) compare(ctx context.Context, p int, compared sides, after string) (page []Difference, next string, err error) {
	nodes := compared.nodes
	if compared.leader != "" {
		nodes = slices.Concat(nodes, []string{compared.leader})
	}
	hashes := map[string][]uint64{}
	for _, node := range nodes {
		digests, err := s.digests(ctx, node, digestsRequest{Partition: p, After: after})
		if err != nil {
			return nil, "", err
		}
		for _, d := range digests {
			if node != compared.leader || hashes[d.TripID] != nil {
				hashes[d.TripID] = append(hashes[d.TripID], d.Hash)
			}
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
	return slices.DeleteFunc(page, func(d Difference) bool { return len(compared.ahead(d)) == 0 }), next, nil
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
