package placement

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/cluster/replica"
)

func TestAWrongClockIsOneProblem(t *testing.T) {
	g := replica.Group{Members: []replica.Progress{{Node: "a"}, {Node: "b", ClockWrong: true}}}
	if problems := clockProblems([]replica.Group{g, {}, g}); len(problems) != 1 || !strings.HasPrefix(problems[0], "node b ") {
		t.Fatalf("got %q", problems)
	}
}
