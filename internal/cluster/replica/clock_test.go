package replica

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

const year = 365 * 24 * time.Hour

func TestALeaderWithAWrongClockTakesNoCommandAndResigns(t *testing.T) {
	for _, skew := range []time.Duration{time.Hour, year, -time.Hour} {
		c := startStepped(t, 3, "a", "b", "c")
		a, b := c.nodes["a"], c.nodes["b"]
		c.tick(electionTicks)

		a.skew = skew // and no tick or bundle comes before the command
		last := a.groups[0].last
		if _, refused := errors.AsType[*NotLeaderError](a.propose([]byte("x"))); !refused || a.groups[0].last != last {
			t.Fatalf("%v off, the leader took a command", skew)
		}
		c.tick(clockTicks)
		if !b.leads() {
			t.Fatalf("%v off, the leader did not hand over", skew)
		}
		c.check(b.propose([]byte("x")))
		if seen := b.groups[0].describe().Members; !seen[0].Abstains || !seen[0].ClockWrong || seen[1].ClockWrong || seen[2].ClockWrong {
			t.Errorf("the new leader sees %+v", seen)
		}
		if logged := a.logged.String(); strings.Count(logged, "level=ERROR") != 1 {
			t.Errorf("the log is %q", logged)
		}

		a.skew = 0
		c.tick(heartbeatTicks)
		if seen := b.groups[0].describe().Members[0]; seen.Abstains || seen.ClockWrong {
			t.Errorf("with its clock set, the node is seen as %+v", seen)
		}
	}
}

func TestWhichClocksAreOutvoted(t *testing.T) {
	for name, test := range map[string]struct {
		skews []time.Duration
		wrong []string
	}{
		"alone":                {skews: []time.Duration{year}},
		"a tie from the start": {skews: []time.Duration{year, 0}, wrong: []string{"a", "b"}},
		"two against two":      {skews: []time.Duration{year, year, 0, 0}, wrong: []string{"a", "b", "c", "d"}},
		"all wrong together":   {skews: []time.Duration{year, year, year}},
		"a little apart":       {skews: []time.Duration{time.Second, 0, 0}},
		"a wrong peer":         {skews: []time.Duration{0, year, 0}, wrong: []string{"b"}},
		"two of five":          {skews: []time.Duration{year, 0, 0, 0, year}, wrong: []string{"a", "e"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := startStepped(t, 1, []string{"a", "b", "c", "d", "e"}[:len(test.skews)]...) // no two share a group
			for i, skew := range test.skews {
				c.nodes[c.names[i]].skew = skew
			}
			c.tick(2)
			for name, n := range c.nodes {
				if want := slices.Contains(test.wrong, name); n.ClockWrong() != want {
					t.Errorf("%s finds its clock wrong: %t", name, n.ClockWrong())
				}
			}
			if err := c.nodes["a"].propose([]byte("x")); (err != nil) != slices.Contains(test.wrong, "a") {
				t.Errorf("a command gave %v", err)
			}
		})
	}
}

// A node that wakes from a freeze first reads what was sent long ago.
func TestDelayedReadingsClearWithTheNextBundle(t *testing.T) {
	c := startStepped(t, 3, "a", "b", "c")
	a := c.nodes["a"]
	a.clocks.note("b", time.Now().Add(-time.Hour))
	a.clocks.note("c", time.Now().Add(-time.Hour))
	if !a.clockDisagrees() {
		t.Fatal("the old readings were not believed")
	}
	c.check(a.groups[0].raft.Propose(make([]byte, proposalIDBytes)))
	a.groups[0].touch()
	c.settle()
	c.check(a.propose([]byte("x")))
}

func TestABundleWithoutItsTimeIsRefused(t *testing.T) {
	a := startStepped(t, 1, "a").nodes["a"]
	for size := range bundleHeaderBytes + stampBytes {
		if _, err := a.serveMessages(t.Context(), "b", slices.Repeat([]byte{bundleVersion}, size)); !errors.Is(err, errBadBundle) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}

func TestAClockThatJumpedOrRestartedLosesATie(t *testing.T) {
	for name, cluster := range map[string][]string{"two nodes": {"a", "b"}, "a peer is down": {"a", "b", "c"}} {
		steady, jumped := &peerClocks{readings: map[string]clockReading{}}, &peerClocks{readings: map[string]clockReading{}}
		restarted := &peerClocks{readings: map[string]clockReading{}}
		judge := func(c *peerClocks, own, peers time.Duration) bool {
			c.note("b", time.Now().Add(peers))
			wrong, _ := c.judge(time.Now().Add(own), "a", cluster)
			return wrong
		}
		if judge(steady, 0, 0) || judge(jumped, 0, 0) || judge(steady, 0, year) {
			t.Errorf("%s: the sound clock is found wrong", name)
		}
		if !judge(jumped, year, 0) || !judge(restarted, year, 0) {
			t.Errorf("%s: the wrong clock gets through", name)
		}
		if judge(jumped, 0, 0) || judge(restarted, year, year) {
			t.Errorf("%s: clocks that agree again are found wrong", name)
		}
	}
}
