package metrics

func (p page) erasures(s *Snapshot) {
	for status, count := range map[string]int{"pending": s.Erasures.Pending, "deferred": s.Erasures.Deferred} {
		p.gauge("erasures", "Erasures that are not done in this region, if this node leads partition 0.", float64(count), "status", status)
	}
	p.gauge("erasure_oldest_seconds", "How long ago the oldest of them was requested.", s.Erasures.Oldest.Seconds())
	p.gauge("purge_due", "Whether this node has yet to clear its logs and files of what has been erased.", oneIf(s.Erasures.Purging))
	p.counter("purges_total", "Times that this node has cleared them.", s.Erasures.Purges)
	p.counter("trips_expired_total", "Finished trips deleted after trip_retention_s.", s.Pruner.Trips)
}
