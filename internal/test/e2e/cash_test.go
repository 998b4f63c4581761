package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// In the fixture, Ann has taken a fare and a tip in cash, and the ledger has neither.
func TestPostCashPreviewsAndThenPostsOnce(t *testing.T) {
	t.Parallel()
	url := startCluster(t, devNode).Nodes[0].URL()
	run := func(args ...string) string {
		out, log, err := hailring(t, append(args, "--url", url)...)
		if err != nil {
			t.Fatalf("%q: %v: %s", args, err, log)
		}
		return out
	}
	backup, err := filepath.Abs("testdata/format-1/backup")
	check(t, err)
	run("restore", backup)
	api := connect(t, url)
	balance := func(account string) int64 {
		b, err := api.Balances(t.Context(), account)
		check(t, err)
		return b.Balances[0].Amount
	}
	owed, commission := balance("rider:fay"), balance("platform")

	for _, step := range []struct {
		args, want string
		rider      int64
	}{
		{"", "nothing is posted yet (trips: 1)", owed},
		{"--apply --since 2200-01-01", "lacks no cash", owed},
		{"--apply", "posted (trips: 1)", 0},
		{"--apply", "lacks no cash", 0},
	} {
		if out := run(strings.Fields("post-cash " + step.args)...); !strings.Contains(out, step.want) || balance("rider:fay") != step.rider {
			t.Errorf("post-cash %s printed %q and left the rider at %d, want %+v", step.args, out, balance("rider:fay"), step)
		}
	}
	if got := balance("driver:ann"); owed >= 0 || got != -commission {
		t.Errorf("the rider began at %d, and the driver ends at %d, want %d", owed, got, -commission)
	}
}
