package audit

// checkReplicas checks that the replicas ended the same, and that none was halted on the
// way. No fault of a run should leave one that cannot be trusted.
func checkReplicas(r record, report reporter) {
	for _, p := range r.Compared {
		if len(p.Differing) > 0 {
			report("the replicas of partition %d on %v differ from those on %v", p.ID, p.Differing, p.Agreeing)
		}
	}
	for _, p := range r.Distrusted {
		if p.Differs {
			report("the replicas of partition %d differed, with no majority", p.ID)
		}
		for _, h := range p.Halted {
			report("node %s halted its replica of partition %d (%s): %s", h.Node, p.ID, h.Cause, h.Detail)
		}
	}
}
