package lineage

import (
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"
	"github.com/hailring/hailring/internal/base/wire"
)

// A stamp travels with each bundle of Raft messages. It holds four numbers: the
// sender's digest, run and count, and the receiver's count as the sender knows it. All
// the sender's histories follow, until the receiver has shown the same digest. So a
// fork is known before any message that it could have caused is read.
const stampBytes = 4 * 8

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
	if w.heard[to] != w.digest {
		message = append(message, wire.Marshal(w.histories)...)
	}
	return message
}

// Hear takes in a peer's stamp. After ErrUntrusted its messages must be dropped, and
// after any other error this node must stop.
func (w *Witness) Hear(from string, stamp []byte) error {
	if len(stamp) < stampBytes {
		return ErrUntrusted
	}
	number := func(i int) uint64 { return binary.BigEndian.Uint64(stamp[8*i:]) }
	digest, token, written, seen := number(0), number(1), number(2), number(3)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard[from] = digest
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
	sender.Written = max(sender.Written, written)
	w.set(from, sender)
	return nil
}
