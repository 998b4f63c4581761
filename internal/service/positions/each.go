package positions

import (
	"time"

	"github.com/hailring/hailring/geo"
)

// EachAtHome visits the live position of every driver whose home is one of the
// marked partitions, as this node has it. A driver who moves meanwhile may come
// twice. Visit must not block or call the Tracker.
func (t *Tracker) EachAtHome(homes []bool, visit func(home int, id string, at geo.Point)) {
	liveSinceMs := t.liveSinceMs(time.Now().UnixMilli())
	for cursor := geo.ScanStart; cursor > 0; {
		t.mu.RLock()
		cursor = t.index.Scan(cursor, scanRecords, func(id string, r record) {
			if home := t.homeOf(id); homes[home] && r.TimeMs >= liveSinceMs {
				visit(home, id, r.Point)
			}
		})
		t.mu.RUnlock()
	}
}
