package positions

import (
	"time"

	"github.com/hailring/hailring/geo"
)

// Forget shows picks every live position on this node, and has those that it chooses expire at once. picks runs without the lock.
func (t *Tracker) Forget(picks func(driverID string, heardMs int64) bool) {
	liveSinceMs := t.liveSinceMs(time.Now().UnixMilli())
	for cursor := geo.ScanStart; cursor > 0; {
		var ids, picked []string
		var heardMs []int64
		t.mu.RLock()
		cursor = t.index.Scan(cursor, scanRecords, func(id string, r record) {
			if r.TimeMs >= liveSinceMs {
				ids, heardMs = append(ids, id), append(heardMs, r.TimeMs)
			}
		})
		t.mu.RUnlock()
		for i, id := range ids {
			if picks(id, heardMs[i]) {
				picked = append(picked, id)
			}
		}

		t.mu.Lock()
		t.index.Update(picked, func(i int, old *record) (record, bool) {
			delete(t.hints, picked[i])
			return record{}, old != nil
		})
		t.mu.Unlock()
	}
}
