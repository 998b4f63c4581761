package settings

import (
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
			if _, err := patchTo(reflect.ValueOf(bad)); err == nil || !strings.Contains(err.Error(), field.Tag.Get("json")) {
				t.Errorf("%s = %v gave %v", field.Name, bad, err)
			}
		}
	}
}
