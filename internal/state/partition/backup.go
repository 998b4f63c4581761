package partition

import (
	"fmt"
	"math/rand/v2"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// KeysEnd is above the first byte of every key and command of a Machine. The
// bytes from there on belong to the machines that share its Raft group.
const KeysEnd = 0xFE

// ErrRestoring means that the partition has no machine until a restore has finished.
var ErrRestoring = fault.New(fault.Unavailable, "restoring",
	"a backup is being restored into this cluster; if that has stopped, run hailring restore again")

// Withhold makes Machine give ErrRestoring for the partition, until its next Open.
func (s *Set) Withhold(partition int) { s.withheld[partition].Store(true) }

// Links is how many messages a partition has exchanged with each of the others.
type Links []link

// ReadLinks reads a partition's counts from its keys.
func ReadLinks(state replica.Reader) (links Links, err error) {
	err = readAll(state, keyLink, func(l *link) { links = append(links, *l) })
	return links, err
}

// CheckCut says why states with these links, by partition, cannot run on together,
// or gives nil. They can if each message is in its outbox or has been received,
// and none has been received that was not sent.
func CheckCut(cut []Links) error {
	type route struct{ from, to int }
	counts := map[route]link{}
	for p, links := range cut {
		for _, l := range links {
			out, in := route{p, l.Peer}, route{l.Peer, p}
			counts[out] = link{Emitted: l.Emitted, Trimmed: l.Trimmed, Received: counts[out].Received}
			counts[in] = link{Emitted: counts[in].Emitted, Trimmed: counts[in].Trimmed, Received: l.Received}
		}
	}
	for r, c := range counts {
		if c.Received < c.Trimmed || c.Received > c.Emitted {
			return fmt.Errorf("partition %d has received %d messages from partition %d, which has sent %d and dropped %d",
				r.to, c.Received, r.from, c.Emitted, c.Trimmed)
		}
	}
	return nil
}

// IsEmpty reports whether a partition has no record. Its clock is none, since a
// refused command sets it too, and nor is the cursor that any cluster with a Stripe key stores.
func IsEmpty(state replica.Reader) (empty bool, err error) {
	empty = true
	err = state.Scan(nil, []byte{KeysEnd}, func(key, _ []byte) bool {
		empty = len(key) == 1 && (key[0] == keyClock || key[0] == keySetBack || key[0] == keyStripe)
		return empty
	})
	return empty, err
}

// RestoredRecord is the key and value that tell a partition when it was restored.
func RestoredRecord(at int64) (key, value []byte) { return []byte{keyRestored}, wire.Marshal(at) }

const keyEpoch = string(keyRestored) + "e"

// NewEpochRecord is the key and value that set the events after one restore apart
// from all others. It is of dispatch.Version2.
func NewEpochRecord() (key, value []byte) { return []byte(keyEpoch), wire.Marshal(newEpoch()) }

func newEpoch() string { return fmt.Sprintf("%016x", rand.Uint64()) }

// RestoredAt is when the partition last came from a backup, or 0. A trip from
// before then may have had another future, in the cluster that was backed up.
func (m *Machine) RestoredAt() (int64, error) {
	at, err := read[int64](m.disk, []byte{keyRestored})
	if at == nil {
		return 0, m.readError(err)
	}
	return *at, m.readError(nil)
}
