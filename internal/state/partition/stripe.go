package partition

import (
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// StripeCursor is how far the cluster has read Stripe's events, in Unix seconds by
// Stripe's clock. Partition 0 keeps it. It is of dispatch.Version2.
type StripeCursor struct {
	// Start is when the cluster first read them.
	Start int64 `cbor:"1,keyasint"`
	// Every event before Read is done with.
	Read int64 `cbor:"2,keyasint,omitempty"`
	// Restores sums the partitions' RestoredAt. Once that changes, some may have forgotten what they were told.
	Restores int64 `cbor:"3,keyasint,omitempty"`
}

// Command encodes a command that stores the cursor. A late copy can only cause events to be read again.
func (c StripeCursor) Command() []byte { return wire.Marshal(command{Stripe: &c}) }

// StripeCursor reads the stored cursor, which is zero at first.
func (m *Machine) StripeCursor() (cursor StripeCursor, err error) {
	err = readAll(m.disk, keyStripe, func(c *StripeCursor) { cursor = *c })
	return cursor, m.readError(err)
}

func (d *draft) flushStripeCursor(w replica.Writer) {
	if d.stripeCursor != nil {
		w.Set([]byte{keyStripe}, wire.Marshal(d.stripeCursor))
	}
}
