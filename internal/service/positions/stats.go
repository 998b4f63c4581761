package positions

// Stats is what a Tracker has done and holds.
type Stats struct {
	// Updates counts the fixes that this node has stored as their drivers' home.
	Updates uint64
	// Records is how many positions it has now, copies included.
	Records int
}

// Stats reads the counters.
func (t *Tracker) Stats() Stats {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Stats{Updates: t.updates, Records: t.index.Len()}
}
