// Package lineage recognises a data directory that has gone back in time or been
// copied. Raft assumes that a node remembers every vote and entry that it has
// acknowledged, and an old copy silently breaks that.
//
// Each node counts its starts and its synced Raft writes, and names each start with
// a random token. That is its history. Every node remembers every other's, so a
// directory that lacks what a peer has seen of it is refused. If no node that it
// reached could know, its history forks, and the fork is found when a witness returns.
package lineage

import "slices"

// maxRuns is how many runs a history keeps.
const maxRuns = 64

// run is one start of a node, or a stretch of it: see Witness.Hear.
type run struct {
	Token uint64 `cbor:"1,keyasint"`
	// First is the count at the start. Later counts belong to it until the next run.
	First uint64 `cbor:"2,keyasint"`
}

// history is how far one node has got. Runs is replaced, never changed.
type history struct {
	Runs []run `cbor:"1,keyasint"`
	// Written is the count at the last synced Raft write.
	Written uint64 `cbor:"2,keyasint,omitempty"`
	// Forked means that two copies of the directory have both voted or stored entries.
	Forked bool `cbor:"3,keyasint,omitempty"`
}

func (h history) lastRun() run {
	if len(h.Runs) == 0 {
		return run{}
	}
	return h.Runs[len(h.Runs)-1]
}

func (h history) count() uint64 { return max(h.Written, h.lastRun().First) }

func (h history) started(token uint64) history {
	h.Runs = slices.Concat(h.Runs[max(0, len(h.Runs)-maxRuns+1):], []run{{Token: token, First: h.count() + 1}})
	return h
}

// tokenAt is not ok for a count before the oldest run that is kept, or after the last count.
func (h history) tokenAt(count uint64) (token uint64, ok bool) {
	for _, r := range h.Runs {
		if r.First <= count && count <= h.count() {
			token, ok = r.Token, true
		}
	}
	return token, ok
}

// divergence is the first count that the two histories give to different runs.
func divergence(a, b history) (first uint64, found bool) {
	for _, r := range slices.Concat(a.Runs, b.Runs) {
		inA, okA := a.tokenAt(r.First)
		inB, okB := b.tokenAt(r.First)
		if okA && okB && inA != inB && (!found || r.First < first) {
			first, found = r.First, true
		}
	}
	return first, found
}

// includes reports whether all that was seen of a node is part of this history.
func (h history) includes(seen history) bool {
	_, diverged := divergence(h, seen)
	return !diverged && !seen.Forked && seen.count() <= h.count()
}

// merge joins two nodes' knowledge of a third, with the same result in either order.
// A branch that has only started has promised nothing, and gives way.
func merge(a, b history) history {
	at, diverged := divergence(a, b)
	wroteA, wroteB := a.Written >= at, b.Written >= at
	switch {
	case a.Forked || b.Forked || diverged && wroteA && wroteB:
		return history{Forked: true}
	case diverged && wroteA:
		return a
	case diverged && wroteB:
		return b
	case a.count() > b.count() || a.count() == b.count() && a.lastRun().Token > b.lastRun().Token:
		return a
	default:
		return b
	}
}
