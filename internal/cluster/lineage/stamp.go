package lineage

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/hailring/hailring/internal/base/wire"
)

// A stamp travels with each bundle of Raft messages. It holds four numbers: the
// sender's digest, run and count, and the receiver's count as the sender knows it. All
// the sender's histories follow, until the receiver has shown the same digest. So a
// fork is known before any message that it could have caused is read.
const stampBytes = 4 * 8

// maxGap is well above the time between a running node's stamps.
const maxGap = 3 * time.Second

// contact is the last stamp from a node.
type contact struct {
	digest uint64
	sentAt time.Time // by the sender's clock
	// heardAt is zero if the stamp was not trusted, or the sender is known to have gone since.
	heardAt time.Time
}

// ErrUntrusted means that a stamp is malformed, or comes from an old or second copy.
var ErrUntrusted = errors.New("the sender is not trusted")

// digestOf is zero for a node of which nothing is known.
func digestOf(node string, h history) uint64 {
	if len(h.Runs) == 0 && !h.Forked {
		return 0
	}
	return xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(node), h.lastRun().Token))
}

// AppendStamp adds the stamp for a peer to a message.
func (w *Witness) AppendStamp(message []byte, to string) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	own := w.histories[w.self]
	for _, number := range [...]uint64{w.digest, own.lastRun().Token, own.Written, w.histories[to].Written} {
		message = binary.BigEndian.AppendUint64(message, number)
	}
	if w.heard[to].digest != w.digest {
		message = append(message, wire.Marshal(w.histories)...)
	}
	return message
}

// Hear takes in a peer's stamp. After ErrUntrusted its messages must be dropped, and
// after any other error this node must stop.
//
// A machine that is resumed from a snapshot of its memory makes no start, but it finds a
// gap in its peers' stamps. So a gap begins a new run, and such a fork shows like any other.
func (w *Witness) Hear(from string, stamp []byte, sentAt time.Time) error {
	if len(stamp) < stampBytes {
		return ErrUntrusted
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(stamp[8*i:]) }
	digest, token, written, seen := number(0), number(1), number(2), number(3)

	w.mu.Lock()
	defer w.mu.Unlock()
	if own := w.histories[w.self]; sentAt.Sub(w.heard[from].sentAt) > maxGap && own.Written > own.lastRun().First {
		w.renewRun = true
	}
	w.heard[from] = contact{digest: digest, sentAt: sentAt}
	if len(stamp) > stampBytes {
		histories, err := wire.Unmarshal[map[string]history](stamp[stampBytes:])
		if err != nil {
			return ErrUntrusted
		}
		if err := w.learn(from, histories); err != nil {
			return err
		}
	}
	if seen > w.histories[w.self].Written { // a machine that was resumed from a snapshot of its memory
		return w.refuse(from)
	}
	sender := w.histories[from]
	if sender.Forked || sender.lastRun().Token != token {
		return ErrUntrusted
	}
	w.heard[from] = contact{digest: digest, sentAt: sentAt, heardAt: time.Now()}
	sender.Written = max(sender.Written, written)
	w.set(from, sender)
	return nil
}

// Gone hints that a node's process has ended, so that its next start need not wait.
func (w *Witness) Gone(node string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.heard[node]
	last.heardAt = time.Time{}
	w.heard[node] = last
}
