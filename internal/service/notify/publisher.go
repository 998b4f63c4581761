package notify

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
)

// publisher is the sessions that nodes have with this one, for one partition.
type publisher struct {
	used atomic.Bool // spares a partition with no session the lock

	mu       sync.Mutex
	sessions map[string]*session // by node
}

type session struct {
	id, step, sent uint64
	term           uint64 // a leader that has been away may have missed changes
	renewedAt      time.Time
	topics         map[Topic]struct{}
}

// Publish tells the nodes that subscribe to a topic, once its change can be read.
// It never blocks, and does not keep the topic.
func (s *Service) Publish(partition int, topic Topic) {
	p := &s.publishers[partition]
	if !p.used.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for node, to := range p.sessions {
		if _, subscribes := to.topics[topic]; !subscribes {
			continue
		}
		to.sent++
		if n := (notice{partition, to.id, to.sent, topic}); node == s.config.Router.Self() {
			s.subscribers[partition].hear(n)
		} else {
			s.config.Network.Send(node, noticeMethod, wire.Marshal(n)) // the next receipt shows a loss
		}
	}
}

func (s *Service) serveRenewal(_ context.Context, partition int, r renewal) (receipt, error) {
	p, status := &s.publishers[partition], s.config.Host.Status(partition)
	if status == nil {
		return receipt{}, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.sessions[r.Node]
	if known == nil || known.id != r.Session {
		if r.Step != 1 {
			return receipt{}, nil
		}
		known = &session{id: r.Session, term: status.Term, topics: map[Topic]struct{}{}}
		p.sessions[r.Node] = known
		p.used.Store(true)
	}
	if r.Step == known.step+1 {
		known.step, known.renewedAt = r.Step, time.Now()
		for _, topic := range r.Add {
			known.topics[topic] = struct{}{}
		}
		for _, topic := range r.Remove {
			delete(known.topics, topic)
		}
	}
	return receipt{Known: known.term == status.Term && known.step == r.Step, Sent: known.sent}, nil
}

func (p *publisher) expire(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.sessions, func(_ string, s *session) bool { return now.Sub(s.renewedAt) > sessionLife })
	p.used.Store(len(p.sessions) > 0)
}
