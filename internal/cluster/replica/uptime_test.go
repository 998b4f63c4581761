package replica

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestNothingSeemsOlderThanItIsWhateverTheClockDoes(t *testing.T) {
	const retention = 100 * time.Minute
	synctest.Test(t, func(t *testing.T) {
		type stamp struct {
			dated  time.Time
			uptime time.Duration
		}
		random := rand.New(rand.NewPCG(1, 1))
		u := &uptime{seenAt: time.Now()}
		var stamps []stamp
		var skew, up, steady time.Duration
		for step := range 3000 {
			if calm := step%500 > 350; !calm && random.IntN(4) == 0 {
				skew, steady = time.Duration(random.IntN(5)-2)*[]time.Duration{time.Hour, year}[random.IntN(2)], 0
				if random.IntN(2) == 0 { // and it restarts
					time.Sleep(time.Duration(random.IntN(100)) * time.Hour)
					u = &uptime{spans: u.spans, seenAt: time.Now()}
				}
			}
			u.observe(time.Now().Add(skew))
			time.Sleep(time.Minute)
			up, steady = up+time.Minute, steady+time.Minute
			now := time.Now().Add(skew)
			u.observe(now)
			stamps = append(stamps, stamp{now, up})

			cutoff := u.earliest(now, retention)
			for _, s := range stamps[max(0, len(stamps)-200):] {
				if up-s.uptime < retention && !s.dated.After(cutoff) {
					t.Fatalf("step %d: what is %v old has expired", step, up-s.uptime)
				}
			}
			if steady >= retention && !cutoff.Equal(now.Add(-retention)) || len(u.spans) > maxSpans {
				t.Fatalf("step %d: after %v without a jump, the cutoff is %v ago, from %d spans", step, steady, now.Sub(cutoff), len(u.spans))
			}
		}
	})
}

func TestALongGapIsDoubtedForAnHourOfUptime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var skew time.Duration
		h := &Host{config: Config{WallClock: func() time.Time { return time.Now().Add(skew) }}}
		h.uptime.seenAt = time.Now()
		run := func(d time.Duration) {
			h.uptime.observe(h.Now())
			time.Sleep(d)
			h.uptime.observe(h.Now())
		}
		began := h.Now()
		run(3 * time.Hour)
		skew = 10 * time.Minute
		if run(2 * time.Hour); !h.Confirmed().Equal(h.Now()) || h.JumpedSince(began) {
			t.Error("a short gap is doubted")
		}
		before := h.Now()
		skew += year
		after := h.Now()
		if run(59 * time.Minute); !h.Confirmed().Equal(h.Now().Add(-year)) || !h.JumpedSince(before) || h.JumpedSince(after) {
			t.Errorf("after a year's gap, the time is confirmed up to %v", h.Confirmed())
		}
		if run(time.Minute); !h.Confirmed().Equal(h.Now()) {
			t.Error("the gap is doubted for ever")
		}
		before = h.Now()
		skew += 2 * time.Hour
		run(time.Minute)
		if h.JumpedSince(before, before.Add(50*time.Minute), before.Add(100*time.Minute)) || !h.JumpedSince(before, before.Add(time.Minute), h.Now()) {
			t.Error("a gap must count only if the cluster recorded nothing within it")
		}
	})
}
