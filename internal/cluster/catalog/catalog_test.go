package catalog

import (
	"errors"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
)

func founded(ids ...string) *Catalog {
	var nodes []Node
	for _, id := range ids {
		nodes = append(nodes, Node{ID: id})
	}
	return Founding(nodes, 64, false, dispatch.Version1)
}

func (c *Catalog) after(t *testing.T, changes ...Change) *Catalog {
	t.Helper()
	for _, change := range changes {
		if change.Token == 0 {
			change.Token = c.Version + 1000
		}
		var err error
		if c, err = c.with(change); err != nil {
			t.Fatalf("%+v: %v", change, err)
		}
	}
	return c
}

func TestSameFoundersFoundOneCluster(t *testing.T) {
	if a, b := founded("a", "b", "c"), founded("c", "a", "b"); a.Cluster != b.Cluster {
		t.Errorf("order made clusters %s and %s", a.Cluster, b.Cluster)
	}
	if founded("a", "b", "c").Cluster == founded("a", "b", "d").Cluster {
		t.Error("other founders made the same cluster id")
	}
}

func TestRemovedNodeCannotDriftBack(t *testing.T) {
	c := founded("a", "b", "c", "d").after(t, Change{Retire: "d"}, Change{Enrol: &Node{ID: "d", RPC: "new"}})
	if n, _ := c.Node("d"); n.State != Leaving || n.RPC != "new" {
		t.Fatalf("a leaving node that moved is %+v", n)
	}
	c = c.after(t, Change{Remove: "d"}, Change{Enrol: &Node{ID: "d"}}, Change{Remove: "a"})
	if n, _ := c.Node("d"); n.State != Removed || len(c.placeable()) != 3 {
		t.Fatalf("the roster is %+v", c.Nodes)
	}
}

func TestRefusedChangesChangeNothing(t *testing.T) {
	c := founded("a", "b", "c")
	for code, change := range map[string]Change{
		"too_few_nodes":  {Retire: "a"},
		"node_not_found": {Retire: "z"},
		"invalid_field":  {Settings: &settings.Patch{SpeedKmh: new(30.0), OfferTimeoutS: new(0.0)}},
	} {
		next, err := c.with(change)
		if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != code || next != c {
			t.Errorf("%s: got %v and version %d", code, err, next.Version)
		}
	}
}

func TestLateDuplicateDoesNotUndoALaterChange(t *testing.T) {
	first := Change{Token: 1, Settings: &settings.Patch{SpeedKmh: new(30.0)}}
	c := founded("a").after(t, first, Change{Settings: &settings.Patch{SpeedKmh: new(40.0)}}, first)
	if c.Settings.SpeedKmh != 40 {
		t.Fatalf("speed is %v", c.Settings.SpeedKmh)
	}
}
