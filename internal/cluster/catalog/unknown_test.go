package catalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
)

func TestANewerChangeStopsTheNode(t *testing.T) {
	type newerChange struct {
		Token  uint64 `cbor:"1,keyasint"`
		Rename string `cbor:"9999,keyasint"`
	}
	before := founded("a")
	m := &machine{catalog: before}
	_, err := m.Apply(append([]byte{keyPrefix}, wire.Marshal(newerChange{Token: 1, Rename: "b"})...), true)
	if err == nil || !strings.Contains(err.Error(), "upgrade this node") || m.catalog != before {
		t.Fatalf("got %v, and version %d after %d", err, m.catalog.Version, before.Version)
	}
}

// In the log, it would stop every replica, and no upgrade would help.
func TestAnEmptyChangeIsNeverProposed(t *testing.T) {
	_, editors := startEditors(t)
	_, err := editors[0].Change(t.Context(), Change{DeleteTariff: ""})
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Kind != fault.Invalid {
		t.Fatalf("got %v", err)
	}
	if next, err := editors[0].Change(t.Context(), Change{OpenUpload: "zones"}); err != nil || next.Version != 2 {
		t.Fatalf("the next change gave %+v, %v", next, err)
	}
}
