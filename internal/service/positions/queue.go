package positions

import (
	"context"
	"time"
)

const (
	// copyInterval is the pause between sends to a peer, in which the next batch
	// gathers. The first record after a quiet spell leaves at once.
	copyInterval = 20 * time.Millisecond
	copyTimeout  = 2 * time.Second
	// Copies that a peer has not taken within copyDropAfter are dropped.
	copyDropAfter    = 2 * time.Second
	maxRetryInterval = 100 * time.Millisecond

	// A queue holds at most maxLists lists of about listBytes each. A list is
	// large so that a busy node, whose calls are slow, sends its backlog in one.
	listBytes = 4 << 20
	maxLists  = 4
	// maxRecordBytes is above the size of any encoded record.
	maxRecordBytes = 2560
)

// peer is the queue of copies for one node. Tracker.mu guards it.
//
// Every queued record is delivered, or else the node is told that it has missed
// some, and fills itself again.
type peer struct {
	node string
	// lastBroadcast keeps a node with several roles from getting a record twice.
	lastBroadcast uint64
	lists         [][]byte
	spare         []byte // a list that has been delivered, whose memory the next one takes
	missed        bool
	sending       bool // a goroutine is in drain
}

// queue adds a record for those of the peers that have not had it in this
// broadcast. The caller holds mu.
func (t *Tracker) queue(peers []*peer, id string, r *record) {
	for _, p := range peers {
		if p.lastBroadcast == t.broadcast {
			continue
		}
		p.lastBroadcast = t.broadcast
		if len(p.lists) == 0 || len(p.lists[len(p.lists)-1]) > listBytes-maxRecordBytes {
			if len(p.lists) >= maxLists {
				p.lists, p.missed = nil, true
			}
			p.lists, p.spare = append(p.lists, append(p.spare[:0], t.format(), 0)), nil
		}
		last := &p.lists[len(p.lists)-1]
		*last = appendRecord(*last, id, t.tagSets.text(r.Value.tags), r)
		if !p.sending && t.sending.Err() == nil {
			p.sending = true
			t.senders.Go(func() { t.drain(p) })
		}
	}
}

// drain sends a peer's queue until it is empty, so an idle node runs no timer.
func (t *Tracker) drain(p *peer) {
	var unsent [][]byte
	var delivered []byte
	pause, deliveredAt := copyInterval, time.Now()
	for missed := false; ; {
		t.mu.Lock()
		unsent, missed = append(unsent, p.lists...), missed || p.missed
		p.lists, p.missed = nil, false
		p.sending = (len(unsent) > 0 || missed) && t.peers[p.node] == p
		done := !p.sending
		if p.spare, delivered = delivered, nil; done {
			p.spare = nil // an idle node keeps none
		}
		t.mu.Unlock()
		if done {
			return
		}

		var err error
		lists := unsent
		unsent, missed, err = t.sendLists(p.node, lists, missed)
		if err == nil {
			if len(lists) > 0 {
				delivered = lists[0]
			}
			pause, deliveredAt = copyInterval, time.Now()
		} else {
			pause = min(2*pause, maxRetryInterval)
			if time.Since(deliveredAt) > copyDropAfter || len(unsent) > maxLists {
				unsent, missed = nil, true
			}
		}
		select {
		case <-t.sending.Done():
			return
		case <-time.After(pause):
		}
	}
}

// sendLists sends lists in order, after the notice of missed copies if one is
// due. On failure it returns what is left to send.
func (t *Tracker) sendLists(node string, lists [][]byte, missed bool) (unsent [][]byte, stillMissed bool, err error) {
	send := func(list []byte) error {
		ctx, cancel := context.WithTimeout(t.sending, copyTimeout)
		defer cancel()
		_, err := t.config.Transport.Call(ctx, node, copiesMethod, list)
		return err
	}
	if missed {
		if err := send(newList(t.format(), missedCopies, 0)); err != nil {
			return lists, true, err
		}
	}
	for i, list := range lists {
		if err := send(list); err != nil {
			return lists[i:], false, err
		}
	}
	return nil, false, nil
}

func (t *Tracker) endSenders() {
	t.mu.Lock()
	t.stopSending()
	t.mu.Unlock()
	t.senders.Wait()
}
