package client

import (
	"strconv"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// ForwardedHeader is on the reply to a heartbeat that another node had to take.
// Its value is the cluster's number of partitions.
const ForwardedHeader = "Hailring-Forwarded"

// maxPartitions is above any cluster's.
const maxPartitions = 1 << 16

// Homes learns which node takes a driver's heartbeats without forwarding them,
// which is a third cheaper. A [Client] does this by itself; Homes is for a program
// that sends its own requests. Its zero value is ready, and safe for concurrent use.
type Homes struct {
	byPartition atomic.Pointer[[]atomic.Int32] // a node's index plus one, or 0
}

// Guess gives the index of the node to try first, or -1 for any.
func (h *Homes) Guess(driverID string) int {
	if slot := h.slot(driverID); slot != nil {
		return int(slot.Load()) - 1
	}
	return -1
}

// Learn takes the ForwardedHeader, or "", of a reply from one of so many nodes.
func (h *Homes) Learn(driverID string, node, nodes int, forwarded string) {
	if forwarded != "" {
		partitions, _ := strconv.Atoi(forwarded)
		if known := h.byPartition.Load(); partitions > 0 && partitions <= maxPartitions && (known == nil || len(*known) != partitions) {
			h.byPartition.Store(new(make([]atomic.Int32, partitions)))
		}
		node = (node + 1) % nodes
	}
	if slot := h.slot(driverID); slot != nil {
		slot.Store(int32(node + 1))
	}
}

// slot hashes as the cluster does. Stored data depends on that, so it never changes.
func (h *Homes) slot(driverID string) *atomic.Int32 {
	slots := h.byPartition.Load()
	if slots == nil {
		return nil
	}
	return &(*slots)[xxhash.Sum64String(driverID)%uint64(len(*slots))]
}

// homeOf is the node to try first for a request, or -1.
func (p *nodePool) homeOf(req request) int {
	if req.heartbeatOf == "" {
		return -1
	}
	return p.homes.Guess(req.heartbeatOf)
}

func (p *nodePool) learnHome(driverID, url, forwarded string) {
	for i := range p.nodes {
		if p.nodes[i].url == url {
			p.homes.Learn(driverID, i, len(p.nodes), forwarded)
		}
	}
}
