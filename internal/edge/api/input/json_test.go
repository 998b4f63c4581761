package input

import (
	"strings"
	"testing"
)

func TestNesting(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(`{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `,"lat":1,"lng":1,"y":"[[{{"}`)
	}
	var into struct{}
	if atLimit, past := DecodeJSON(nested(32), &into), DecodeJSON(nested(33), &into); atLimit != nil || past == nil {
		t.Errorf("at the limit: %v; past it: %v", atLimit, past)
	}
}
