package replica

import (
	"testing"
	"time"
)

func TestTheWaitBetweenCyclesGrowsWithTheLoad(t *testing.T) {
	for name, c := range map[string]struct {
		syncs, groups, perSecond, cores int
		rest, want                      time.Duration
	}{
		"a new node":          {cores: 2},
		"a few trips":         {syncs: 100, groups: 3, perSecond: 500, cores: 2},
		"a crowd":             {syncs: 2000, groups: 3, perSecond: 500, cores: 4, want: minGap},
		"after the crowd":     {syncs: 2000, groups: 3, perSecond: 500, cores: 4, rest: minGap},
		"one busy client":     {syncs: 2000, groups: 1, perSecond: 500, cores: 2},
		"a larger crowd":      {syncs: 2000, groups: 3, perSecond: 1000, cores: 2, want: 15 * time.Millisecond},
		"with cores to spare": {syncs: 2000, groups: 3, perSecond: 1000, cores: 8, want: minGap},
		"flat out":            {syncs: 2000, groups: 3, perSecond: 50_000, cores: 2, want: maxGap},
	} {
		p, now := syncPacer{cores: c.cores}, time.Unix(1e9, 0)
		for range c.syncs {
			now = now.Add(2 * time.Millisecond)
			p.synced(now, c.groups, c.perSecond/500)
		}
		if got := p.delay(now.Add(c.rest)).Round(time.Millisecond); got != c.want {
			t.Errorf("%s: waits %v, want %v", name, got, c.want)
		}
	}
}
