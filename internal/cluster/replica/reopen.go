package replica

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// ErrReopen is how Apply says that the command has succeeded and that the machine
// no longer fits its keys. It is flushed, closed and opened again before the next
// command, and the partition's jobs start again.
var ErrReopen = errors.New("the machine must be opened again")

// Refusal is how Apply says that the command changed nothing. Its proposer gets Err.
type Refusal struct{ Err error }

func (r *Refusal) Error() string { return r.Err.Error() }

// reopen saves the state, so that the next machine reads the same
// keys on every replica, wherever its cycles happen to end.
func (g *group) reopen() error {
	if err := g.reader.flush(g.machine); err != nil {
		return err
	}
	batch := g.db.NewBatch()
	defer batch.Close()
	g.save(batch)
	if err := batch.Commit(pebble.Sync); err != nil {
		return err
	}
	g.machine.Published()
	g.closeMachine()
	g.reopened++
	return g.openMachine(g.applied)
}
