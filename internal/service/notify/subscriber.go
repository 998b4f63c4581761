package notify

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
)

// subscriber is this node's subscriptions in one partition, and its session for them.
type subscriber struct {
	due chan struct{}

	mu      sync.Mutex
	topics  map[Topic][]*Subscription
	changed []Topic // subscribed to or cancelled since the last renewal
	session uint64  // 0 is none
	step    uint64
	heard   uint64 // notices, up to the first that was lost
}

// Subscription is one listener to a topic.
type Subscription struct {
	in    *subscriber
	topic Topic
	wake  func()
}

// Subscribe calls wake once the subscription is in force, and then after every
// change. It may also call it for no change, and does so every few seconds
// while the partition has no leader. Wake must not block or call the Service.
func (s *Service) Subscribe(partition int, topic Topic, wake func()) *Subscription {
	in := &s.subscribers[partition]
	sub := &Subscription{in, topic, wake}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.topics[topic], in.changed = append(in.topics[topic], sub), append(in.changed, topic)
	in.renewSoon()
	return sub
}

// Cancel ends a subscription, which may be nil.
func (sub *Subscription) Cancel() {
	if sub == nil {
		return
	}
	in := sub.in
	in.mu.Lock()
	defer in.mu.Unlock()
	in.topics[sub.topic] = slices.DeleteFunc(in.topics[sub.topic], func(other *Subscription) bool { return other == sub })
	if len(in.topics[sub.topic]) == 0 {
		delete(in.topics, sub.topic)
		in.changed = append(in.changed, sub.topic)
	}
}

func (in *subscriber) renewSoon() {
	async.Signal(in.due)
}

func (in *subscriber) renewIfUsed() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.topics)+len(in.changed) > 0 {
		in.renewSoon()
	}
}

func (s *Service) keepSession(ctx context.Context, partition int) {
	for in := &s.subscribers[partition]; ; {
		select {
		case <-ctx.Done():
			return
		case <-in.due:
		}
		if r, needed := in.nextRenewal(s.config.Router.Self()); needed {
			call, cancel := context.WithTimeout(ctx, renewTimeout)
			answer, err := s.renew.Call(call, partition, r)
			cancel()
			in.renewed(r, answer, err)
		}
	}
}

func (in *subscriber) nextRenewal(self string) (r renewal, needed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	changed := in.changed
	if in.changed = nil; len(in.topics) == 0 {
		in.session = 0 // the leader expires it
		return r, false
	}
	if in.session == 0 {
		in.session, in.step, in.heard = rand.Uint64()|1, 0, 0
		changed = slices.Collect(maps.Keys(in.topics))
	}
	in.step++
	r = renewal{Node: self, Session: in.session, Step: in.step}
	for _, topic := range changed {
		if in.topics[topic] != nil {
			r.Add = append(r.Add, topic)
		} else {
			r.Remove = append(r.Remove, topic)
		}
	}
	return r, true
}

func (in *subscriber) renewed(r renewal, answer receipt, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case err != nil: // any replica may still have something new to show
		in.session = 0
		for topic := range in.topics {
			in.wake(topic)
		}
	case !answer.Known || answer.Sent > in.heard:
		in.session = 0
		in.renewSoon()
	default:
		for _, topic := range r.Add {
			in.wake(topic)
		}
	}
}

func (s *Service) handleNotice(_ context.Context, _ string, data []byte) ([]byte, error) {
	n, err := wire.Unmarshal[notice](data)
	if err == nil && n.Partition >= 0 && n.Partition < len(s.subscribers) {
		s.subscribers[n.Partition].hear(n)
	}
	return nil, err
}

func (in *subscriber) hear(n notice) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if n.Session == in.session && n.Number == in.heard+1 {
		in.heard++
	}
	in.wake(n.Topic)
}

// wake needs mu.
func (in *subscriber) wake(topic Topic) {
	for _, sub := range in.topics[topic] {
		sub.wake()
	}
}
