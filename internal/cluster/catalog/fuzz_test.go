package catalog

import (
	"bytes"
	"testing"

	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/testkit"
)

// Whatever a command holds, it yields a catalog that can be stored, and leaves the old one as it was.
func FuzzChange(f *testing.F) {
	for _, change := range []Change{
		{}, {Enrol: &Node{ID: "e", Zone: "z"}}, {Enrol: &Node{}}, {Retire: "a"}, {Remove: "d"},
		{Settings: &settings.Patch{SpeedKmh: new(30.0)}}, {OpenUpload: "cities"},
	} {
		change.Token = 7
		f.Add(wire.Marshal(change))
	}
	f.Fuzz(func(t *testing.T, command []byte) {
		before := founded("a", "b", "c", "d").after(t, Change{Retire: "d"}, Change{OpenUpload: "zones"})
		stored := wire.Marshal(before)
		testkit.BoundedAllocation(t, len(command), func() {
			change, err := wire.Unmarshal[Change](command)
			if err != nil {
				return
			}
			after, _ := before.with(change)
			if _, err := wire.Unmarshal[Catalog](wire.Marshal(after)); err != nil || after.Version < before.Version {
				t.Fatalf("%+v gave version %d, %v", change, after.Version, err)
			}
		})
		if !bytes.Equal(wire.Marshal(before), stored) {
			t.Fatal("the old catalog changed")
		}
	})
}
