// Package ring maps a key to its partition, and a partition to the nodes that
// should hold it. It is pure: the same nodes give the same ring, in any order.
package ring

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// Copies is how many nodes hold each partition, given enough nodes.
const Copies = 3

const (
	virtualNodes = 100
	// maxLoad bounds a node's share of owners, and of replicas, over the mean.
	// A tighter bound moves more partitions when a node joins.
	maxLoad = 1.25
)

// Node can hold replicas. Nodes with the same Zone may fail together.
type Node struct {
	ID   string
	Zone string
}

// Ring is an immutable placement of partitions on nodes.
type Ring struct {
	replicas [][]string
}

// Partition is the partition of a key, out of count. Stored data depends on it,
// so it never changes.
func Partition(key string, count int) int {
	return int(xxhash.Sum64String(key) % uint64(count))
}

// New places the partitions on the nodes, each in distinct zones where there
// are enough.
func New(nodes []Node, partitions int) *Ring {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	nodes = slices.CompactFunc(nodes, func(a, b Node) bool { return a.ID == b.ID })
	r := &Ring{replicas: make([][]string, partitions)}
	if len(nodes) == 0 {
		return r
	}

	copies := min(Copies, len(nodes))
	limit := int(math.Ceil(maxLoad * float64(copies*partitions) / float64(len(nodes))))
	load := make(map[string]int, len(nodes))
	owners := placeOwners(nodes, partitions)
	for _, owner := range owners {
		load[owner.ID]++
	}
	for p, owner := range owners {
		chosen := []Node{owner}
		for len(chosen) < copies {
			next := bestFollower(p, nodes, chosen, func(n Node) bool { return load[n.ID] >= limit })
			load[next.ID]++
			chosen = append(chosen, next)
		}
		for _, n := range chosen {
			r.replicas[p] = append(r.replicas[p], n.ID)
		}
	}
	return r
}

// Partitions is how many partitions the ring places.
func (r *Ring) Partitions() int { return len(r.replicas) }

// Replicas lists the ids of a partition's nodes, the owner first. The slice is
// shared: do not change it.
func (r *Ring) Replicas(partition int) []string { return r.replicas[partition] }

type hashNode struct{ Node }

func (m hashNode) String() string { return m.ID }

type hasher struct{}

func (hasher) Sum64(data []byte) uint64 { return xxhash.Sum64(data) }

func placeOwners(nodes []Node, partitions int) []Node {
	members := make([]consistent.Member, len(nodes))
	for i, n := range nodes {
		members[i] = hashNode{n}
	}
	hashed := consistent.New(members, consistent.Config{
		Hasher:            hasher{},
		PartitionCount:    partitions,
		ReplicationFactor: virtualNodes,
		Load:              maxLoad,
	})
	owners := make([]Node, partitions)
	for p := range owners {
		owners[p] = hashed.GetPartitionOwner(p).(hashNode).Node
	}
	return owners
}

// bestFollower prefers a new zone, then a node with room, then the highest
// hash(partition, node). The library's own followers ignore the partition, so
// all of one owner's partitions would fall on the same two nodes.
func bestFollower(partition int, nodes, chosen []Node, full func(Node) bool) Node {
	var (
		best        Node
		bestPenalty = math.MaxInt
		bestHash    uint64
	)
	for _, n := range nodes {
		if slices.Contains(chosen, n) {
			continue
		}
		penalty := 0
		if slices.ContainsFunc(chosen, func(c Node) bool { return c.Zone == n.Zone }) {
			penalty += 2
		}
		if full(n) {
			penalty++
		}
		hash := xxhash.Sum64String(strconv.Itoa(partition) + "/" + n.ID)
		if penalty < bestPenalty || penalty == bestPenalty && hash > bestHash {
			best, bestPenalty, bestHash = n, penalty, hash
		}
	}
	return best
}
