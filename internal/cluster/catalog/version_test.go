package catalog

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func TestUpgradeNeedsTheRosterThatWasChecked(t *testing.T) {
	c := founded("a", "b", "c")
	upgrade := Change{Token: 1, Upgrade: &Upgrade{To: dispatch.Version2, Checked: c.Version}}
	if got := c.after(t, upgrade).ClusterVersion(); got != dispatch.Version2 {
		t.Errorf("the cluster is at version %d", got)
	}
	if next, err := c.after(t, Change{Enrol: &Node{ID: "d"}}).with(upgrade); err == nil || next.ClusterVersion() != dispatch.Version1 {
		t.Errorf("with an unchecked node, the cluster went to version %d: %v", next.ClusterVersion(), err)
	}
}
