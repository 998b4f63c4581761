package partition

import (
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Cursor is how far one webhook has come through the partition's events. It is of dispatch.Version2.
type Cursor struct {
	Webhook string `cbor:"1,keyasint"`
	// Run counts the webhook's replays from 1. A cursor with none deletes the stored one.
	Run uint64 `cbor:"2,keyasint,omitempty"`
	// Every event up to Read is done with, except those in Owed, which is in order.
	Read uint64   `cbor:"3,keyasint,omitempty"`
	Owed []uint64 `cbor:"4,keyasint,omitempty"`
	// Missed counts the events that expired before their turn.
	Missed uint64 `cbor:"5,keyasint,omitempty"`
}

// CursorCommand encodes a command that stores cursors. A late copy can only cause events to be sent again.
func CursorCommand(cursors []Cursor) []byte { return wire.Marshal(command{Cursors: cursors}) }

// Cursors reads the stored cursors.
func (m *Machine) Cursors() (cursors []Cursor, err error) {
	err = readAll(m.disk, keyCursor, func(c *Cursor) { cursors = append(cursors, *c) })
	return cursors, m.readError(err)
}

// Event reads one event, or gives ErrPruned.
func (m *Machine) Event(seq uint64) (*Event, error) {
	event, err := read[Event](m.disk, eventKey(seq))
	if err == nil && event == nil {
		err = ErrPruned
	}
	return event, m.readError(err)
}

func (d *draft) flushCursors(w replica.Writer) {
	for _, c := range d.cursors {
		if c.Run == 0 {
			w.Delete(key(keyCursor, c.Webhook))
		} else {
			w.Set(key(keyCursor, c.Webhook), wire.Marshal(c))
		}
	}
}
