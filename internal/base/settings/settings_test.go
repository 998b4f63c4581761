package settings

import (
	"encoding/hex"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/base/wire"
)

func TestSettingAddedSinceTheValuesWereStoredHasItsDefault(t *testing.T) {
	older := struct {
		OfferTimeoutS float64 `cbor:"1,keyasint"`
		PoolMaxDetour float64 `cbor:"9,keyasint"`
	}{OfferTimeoutS: 7}
	want := Defaults()
	want.OfferTimeoutS, want.PoolMaxDetour = 7, 0
	if got, err := wire.Unmarshal[Values](wire.Marshal(older)); err != nil || got != want {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestEverySettingCanBePatchedAndIsBounded(t *testing.T) {
	for field := range reflect.TypeFor[Values]().Fields() {
		patchTo := func(value reflect.Value) (Values, error) {
			var patch Patch
			pointer := reflect.New(field.Type)
			pointer.Elem().Set(value.Convert(field.Type))
			reflect.ValueOf(&patch).Elem().FieldByName(field.Name).Set(pointer)
			return Values{}.With(patch)
		}
		standard := reflect.ValueOf(Defaults()).FieldByIndex(field.Index)
		if got, err := patchTo(standard); err != nil || !reflect.ValueOf(got).FieldByIndex(field.Index).Equal(standard) {
			t.Errorf("%s: patching in its default gave %+v, %v", field.Name, got, err)
		}
		bads := []any{-1, math.MaxInt64}
		if field.Type.Kind() == reflect.String {
			bads = []any{strings.Repeat("x", maxTextBytes+1)}
		}
		for _, bad := range bads {
			if _, err := patchTo(reflect.ValueOf(bad)); err == nil || !strings.Contains(err.Error(), nameOf(field.Index[0])) {
				t.Errorf("%s = %v gave %v", field.Name, bad, err)
			}
		}
	}
}

func TestPatchKeepsItsStoredBytes(t *testing.T) {
	patch := Patch{OfferTimeoutS: new(0.5), MatchIntervalMs: new(10), TileURL: new("")}
	stored := wire.Marshal(patch)
	if got := hex.EncodeToString(stored); got != "01a301fb3fe0000000000000040a186e60" {
		t.Errorf("the patch is stored as %s", got)
	}
	if got, err := wire.Unmarshal[Patch](stored); err != nil || !reflect.DeepEqual(got, patch) {
		t.Errorf("it reads back as %+v, %v", got, err)
	}
}

func TestOnlyAChangeOfANewSettingNeedsANewVersion(t *testing.T) {
	for factor, want := range map[float64]string{Defaults().DetourFactor: "", 2: "detour_factor"} {
		if version, name := Defaults().Needs(Patch{SpeedKmh: new(30.0), DetourFactor: &factor}); name != want || (version == 2) != (want != "") {
			t.Errorf("a factor of %v needs version %d for %q", factor, version, name)
		}
	}
}
