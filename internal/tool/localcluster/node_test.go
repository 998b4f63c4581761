package localcluster

import "testing"

func TestWhichExitsAreARemoval(t *testing.T) {
	for _, c := range []struct {
		log             string
		succeeded, want bool
	}{
		{removalMessage + "\n", true, true},
		{removalMessage + "\nnode is up\n", true, true},
		{"node is up\n" + removalMessage + "\n", false, true}, // it was started again after its removal
		{removalMessage + "\npanic\n", false, false},
		{"node is up\n", true, false},
	} {
		if got := endedByRemoval([]byte(c.log), c.succeeded); got != c.want {
			t.Errorf("%q, succeeded %v: got %v", c.log, c.succeeded, got)
		}
	}
}
