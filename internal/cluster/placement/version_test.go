package placement

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/membership"
)

func TestVersionWaitsForEveryNodeInTheRoster(t *testing.T) {
	members := []membership.Member{
		{Metadata: membership.Metadata{ID: "new", Newest: 2}, Alive: true},
		{Metadata: membership.Metadata{ID: "newer", Newest: 200}, Alive: true},
		{Metadata: membership.Metadata{ID: "old"}, Alive: true},
		{Metadata: membership.Metadata{ID: "down", Newest: 2}},
	}
	for other, want := range map[string]dispatch.Version{"newer": 2, "old": 1, "down": 1, "unheard": 1} {
		if got := commonVersion([]string{"new", other}, members); got != want {
			t.Errorf("beside the %s node, the version is %d, want %d", other, got, want)
		}
	}
}
