package rpc

import "fmt"

// firstVersion is that of a cluster, or of a build, that names none.
const firstVersion = 1

// Versions says which versions of a cluster this node can be part of.
type Versions struct {
	// Reached is the cluster's, as last known. Newest is the highest that this build supports.
	Reached, Newest uint8
	// Record, unless nil, makes a rise durable. Nothing of the new version is
	// served or sent before it returns, so an older build never finds any on this disk.
	Record func(version uint8)
}

// Version is the cluster's. Every batch carries it, so it arrives no later than
// anything that depends on it.
func (t *Transport) Version() uint8 { return uint8(t.version.Load()) }

// RaiseVersion notes that the cluster has reached a version. An older build refuses
// this node's calls from then on, and is refused.
func (t *Transport) RaiseVersion(version uint8) {
	if version <= t.Version() {
		return
	}
	t.raising.Lock()
	defer t.raising.Unlock()
	if version <= t.Version() {
		return
	}
	if record := t.config.Versions.Record; record != nil {
		record(version)
	}
	t.version.Store(uint32(version))
}

func (t *Transport) newest() uint8 { return max(firstVersion, t.config.Versions.Newest) }

// agreeVersion refuses a batch unless both ends support the cluster's version.
func (t *Transport) agreeVersion(h header) error {
	switch {
	case h.version > t.newest():
		return fmt.Errorf("the cluster is at version %d and the build at %s can do only %d: upgrade it", h.version, t.config.Address, t.newest())
	case h.newest < t.Version():
		return fmt.Errorf("the cluster is at version %d and the caller's build can do only %d: upgrade it", t.Version(), h.newest)
	case h.cluster != "" && h.cluster == *t.cluster.Load():
		t.RaiseVersion(h.version)
	}
	return nil
}
