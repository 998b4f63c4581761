package metrics

import "github.com/hailring/hailring/dispatch"

// How long a trip may stand still before it is stuck, in milliseconds.
const (
	overdueMs   = 30_000
	noPickupMs  = 3600_000
	noDropoffMs = 6 * 3600_000
)

// Led is the present state of the partitions that this node leads.
type Led struct {
	Partitions int
	// Outbox is how many messages other partitions have yet to take.
	Outbox uint64
	Open   map[dispatch.Status]int
	Stuck  Stuck
	// Silent trips keep a driver who has fallen silent. Reviews are fares that wait for an operator.
	Silent, Reviews int
}

// Stuck counts the open trips that need someone's attention.
type Stuck struct {
	// Overdue trips are past a deadline that the cluster should have enforced.
	Overdue int
	// NoPickup and NoDropoff trips wait for a driver who does not act.
	NoPickup, NoDropoff int
}

// Add counts one partition.
func (l *Led) Add(open []*dispatch.Trip, outbox uint64, nowMs, searchTimeoutMs int64) {
	if l.Open == nil {
		l.Open = map[dispatch.Status]int{}
	}
	l.Partitions++
	l.Outbox += outbox
	for _, t := range open {
		l.Open[t.Status]++
		stillMs := nowMs - max(t.History[len(t.History)-1].At, t.NotBefore())
		switch deadline := t.Deadline(searchTimeoutMs); {
		case deadline != 0:
			if nowMs-deadline > overdueMs {
				l.Stuck.Overdue++
			}
		case t.Status == dispatch.InProgress:
			if stillMs > noDropoffMs {
				l.Stuck.NoDropoff++
			}
		case t.Status.Assigned() && stillMs > noPickupMs:
			l.Stuck.NoPickup++
		}
	}
}
