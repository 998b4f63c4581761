package replica

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// A machine's state is saved, with its applied index, once any of these is
// reached. They bound its unsaved writes, and what a restart must apply again.
const (
	saveTicks   = 30
	saveEntries = 1024
	saveBytes   = 384 << 10
)

// flush takes what the machine has changed, where it is read at once.
func (r *stateReader) flush(machine Machine) error {
	r.unsaved.mu.Lock()
	defer r.unsaved.mu.Unlock()
	return machine.Flush(&r.unsaved)
}

func (g *group) hasUnsaved() bool { return g.applied.At != g.saved.At }

// mustSave is always true after a change of members: a restart must not revert it,
// and a new member's snapshot must include it.
func (g *group) mustSave() bool {
	u := &g.reader.unsaved
	return g.applied.At.Index-g.saved.At.Index >= min(saveEntries, g.host.config.LogEntries) ||
		u.size >= saveBytes || len(u.cleared) > 0 || !slices.Equal(g.applied.Members, g.saved.Members)
}

func (g *group) save(batch *pebble.Batch) {
	put(batch, appliedKey(g.partition), g.applied)
	g.reader.unsaved.writeTo(stateWriter{batch: batch, prefix: g.reader.prefix})
}

// saveNow needs no sync, since the log is already durable.
func (g *group) saveNow() error {
	if !g.hasUnsaved() {
		return nil
	}
	batch := g.db.NewBatch()
	defer batch.Close()
	g.save(batch)
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	g.saved = g.applied
	g.reader.unsaved.forget()
	return nil
}

// saveAll spares the next start from applying anything again.
func (h *Host) saveAll() error {
	for _, g := range h.groups {
		if g != nil {
			h.fail(g.saveNow())
		}
	}
	h.fail(h.saveWitness())
	return h.failure
}

// saveWitness is for a node that hears of others' writes, and makes none itself.
func (h *Host) saveWitness() error {
	batch := h.config.Store.DB.NewBatch()
	defer batch.Close()
	h.config.Witness.Save(batch)
	return batch.Commit(pebble.Sync) // an empty batch syncs nothing
}
