package e2e

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/tool/localcluster"
)

const anyPort = "127.0.0.1:0"

func TestFailureIsOneLineThatNamesTheCause(t *testing.T) {
	t.Parallel()
	running := startCluster(t, localcluster.NodeConfig{Args: []string{"--dev"}}).Nodes[0]
	for want, args := range map[string][]string{
		`no command "serf"`:            {"serf"},
		"-nope":                        {"serve", "--nope"},
		`unexpected argument "dev"`:    {"serve", "dev"},
		"--http takes host:port":       {"serve", "--http", "8080"},
		"--join takes host:port":       {"serve", "--join", "127.0.0.1:1, localhost"},
		"address already in use":       {"serve", "--http", running.HTTP},
		"is in use by another process": {"serve", "--data", running.DataDir},
		"needs NODE_ID":                {"decommission"},
		`has no node "nobody"`:         {"decommission", "nobody", "--url", running.URL()},
		"founded with 64 partitions":   {"init", "--partitions", "8", "--url", running.URL()},
	} {
		out, log, err := hailring(t, args...)
		if err == nil || out != "" || strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
			t.Errorf("%q: exit %v, output %q, log %q; want one line with %q", args, err, out, log, want)
		}
	}
}
