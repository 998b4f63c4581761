package settings

import (
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/hailring/hailring/internal/base/wire"
)

// Replicas are compared byte for byte, also while some nodes do not know a setting.
func TestANewSettingIsStoredOnlyOnceItIsChanged(t *testing.T) {
	changed := Defaults()
	changed.VehicleIdleS = 60
	for values, wantStored := range map[Values]bool{Defaults(): false, changed: true} {
		fields, _ := wire.Unmarshal[map[int]cbor.RawMessage](wire.Marshal(values))
		if back, err := wire.Unmarshal[Values](wire.Marshal(values)); back != values || (fields[220] != nil) != wantStored {
			t.Errorf("%+v is stored as %x, and read as %+v, %v", values, fields, back, err)
		}
	}
}
