package partition

import "github.com/hailring/hailring/dispatch"

// OnEvent has hear told of each change of a trip's status that a replica applies.
// Call it before the Raft loop starts; hear runs there, and must not block.
func (s *Set) OnEvent(hear func(partition int, t *dispatch.Trip)) { s.onEvent = hear }

func (m *Machine) tellEvents() {
	if hear := m.set.onEvent; hear != nil {
		for _, e := range m.draft.events {
			hear(m.partition, e.Trip)
		}
	}
}

// OutboxLength counts the messages that this node does not know to have been applied.
func (m *Machine) OutboxLength() (count uint64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, q := range m.queues {
		count += q.emitted() - q.delivered
	}
	return count
}
