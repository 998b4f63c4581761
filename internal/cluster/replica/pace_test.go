package replica

import (
	"testing"
	"time"
)

func TestOnlyACrowdedNodeWaitsBetweenTurns(t *testing.T) {
	for name, c := range map[string]struct {
		syncs, groups int
		rest, want    time.Duration
	}{
		"a new node":      {0, 0, 0, 0},
		"a few trips":     {100, 3, 0, 0},
		"a crowd":         {1000, 3, 0, syncGap},
		"after the crowd": {1000, 3, syncGap, 0},
		"one busy client": {1000, 1, 0, 0},
		"only heartbeats": {1000, 0, 0, 0},
	} {
		var p syncPacer
		now := time.Unix(1e9, 0)
		for range c.syncs {
			p.synced(now, c.groups)
		}
		if got := p.delay(now.Add(c.rest)); got != c.want {
			t.Errorf("%s: waits %v, want %v", name, got, c.want)
		}
	}
}
