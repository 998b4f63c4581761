package partition

import (
	"fmt"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// This half of the outbox runs on the Raft loop.

func (m *Machine) editLink(peer int) *link {
	d := &m.draft
	if d.links[peer] == nil {
		d.links[peer] = &link{Peer: peer}
	}
	if _, ok := d.relinked[peer]; !ok {
		d.relinked[peer] = d.links[peer].Trimmed
	}
	return d.links[peer]
}

func (m *Machine) emit(to int, message dispatch.Message) {
	l := m.editLink(to)
	l.Emitted++
	m.draft.outgoing = append(m.draft.outgoing, outgoing{to: to, seq: l.Emitted, message: message})
}

func (m *Machine) receive(d *delivery) []Mark {
	received := make([]Mark, len(d.Batches))
	for i, batch := range d.Batches {
		l := m.editLink(batch.Source)
		for j := range batch.Messages {
			if batch.FirstSeq+uint64(j) == l.Received+1 {
				l.Received++
				m.run(dispatch.Command{At: d.At, Version: d.Version, Message: &batch.Messages[j]})
			}
		}
		received[i] = Mark{Partition: batch.Source, Seq: l.Received}
	}
	return received
}

func (m *Machine) trim(marks []Mark) {
	for _, mark := range marks {
		l := m.editLink(mark.Partition)
		l.Trimmed = max(l.Trimmed, min(mark.Seq, l.Emitted))
	}
}

func (m *Machine) flushOutbox(w replica.Writer) {
	for i, out := range m.draft.outgoing {
		setLater(w, messageKey(out.to, out.seq), true, &m.draft.outgoing[i].message)
	}
	for peer, wasTrimmed := range m.draft.relinked {
		l := m.draft.links[peer]
		setLater(w, linkKey(peer), false, *l)
		// One by one, because many small range deletions slow every read in Pebble.
		for seq := wasTrimmed + 1; seq <= l.Trimmed; seq++ {
			w.Delete(messageKey(peer, seq))
		}
	}
}

func (m *Machine) publishOutbox() {
	for _, out := range m.draft.outgoing {
		if m.queues[out.to] == nil {
			m.queues[out.to] = &queue{}
		}
		q := m.queues[out.to]
		q.messages, m.waiting[out.to] = append(q.messages, out.message), q
	}
	for peer := range m.draft.relinked {
		if q, l := m.queues[peer], m.draft.links[peer]; q != nil && l.Trimmed > q.trimmed {
			q.messages = append([]dispatch.Message(nil), q.messages[l.Trimmed-q.trimmed:]...)
			q.trimmed = l.Trimmed
			m.advance(peer, l.Trimmed)
		}
	}
}

func (m *Machine) loadOutbox() error {
	if err := readAll(m.disk, keyLink, func(l *link) { m.draft.links[l.Peer] = l }); err != nil {
		return err
	}
	for peer, l := range m.draft.links {
		q := &queue{trimmed: l.Trimmed, delivered: l.Trimmed}
		m.queues[peer] = q
		if l.Emitted == l.Trimmed {
			continue
		}
		m.waiting[peer] = q
		err := readRange(m.disk, messageKey(peer, l.Trimmed+1), messageKey(peer, l.Emitted+1), func(message *dispatch.Message) {
			q.messages = append(q.messages, *message)
		})
		if err != nil {
			return err
		}
		if q.emitted() != l.Emitted {
			return fmt.Errorf("the outbox to partition %d holds %d messages, not %d", peer, len(q.messages), l.Emitted-l.Trimmed)
		}
	}
	return nil
}
