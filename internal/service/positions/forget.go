package positions

import (
	"slices"

	"github.com/hailring/hailring/geo"
)

// Forget has the positions of the drivers whom picks chooses expire at once, on this node. picks runs without the lock.
func (t *Tracker) Forget(picks func(driverID string) bool) {
	for cursor := geo.ScanStart; cursor > 0; {
		var ids []string
		t.mu.RLock()
		cursor = t.index.Scan(cursor, scanRecords, func(id string, _ record) { ids = append(ids, id) })
		t.mu.RUnlock()
		ids = slices.DeleteFunc(ids, func(id string) bool { return !picks(id) })

		t.mu.Lock()
		t.index.Update(ids, func(i int, old *record) (record, bool) {
			delete(t.hints, ids[i])
			return record{}, old != nil
		})
		t.mu.Unlock()
	}
}
