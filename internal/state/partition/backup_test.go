package partition

import "testing"

func TestACutMayNeitherLoseNorInventAMessage(t *testing.T) {
	sender := Links{{Peer: 1, Trimmed: 2, Emitted: 4}}
	for received, fits := range []bool{false, false, true, true, true, false} {
		if err := CheckCut([]Links{sender, {{Peer: 0, Received: uint64(received)}}}); (err == nil) != fits {
			t.Errorf("with %d received: %v", received, err)
		}
	}
	if CheckCut([]Links{sender, nil}) == nil || CheckCut([]Links{nil, {{Peer: 0, Received: 1}}}) == nil {
		t.Error("a cut in which only one side knows of the other was taken to fit")
	}
}
