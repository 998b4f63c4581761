package catalog

import (
	"testing"

	"github.com/hailring/hailring/internal/base/settings"
)

func TestARecoveryKeepsTheNewestCatalogAndOutrunsTheLostOne(t *testing.T) {
	master := founded("a", "b", "c")
	newest := master.after(t, Change{Settings: &settings.Patch{SpeedKmh: new(77.0)}}, Change{Enrol: &Node{ID: "d"}})
	newest.Layers = []Layer{{Name: "cities", Version: 1}}
	recovery := Change{Recover: &Recovery{Newest: newest, Alive: []Node{{ID: "a"}, {ID: "e"}}, Lost: []string{"b", "c"}}}
	got := master.after(t, recovery, recovery, Change{Enrol: &Node{ID: "b"}})

	var active string
	for _, n := range got.placeable() {
		active += n.ID
	}
	if active != "ade" || got.Settings.SpeedKmh != 77 || got.Layers != nil || got.Version < newest.Version+1e9 {
		t.Errorf("got %+v", got)
	}
	if b, _ := newest.Node("b"); b.State != Active {
		t.Error("the newest catalog was changed in place")
	}
}
