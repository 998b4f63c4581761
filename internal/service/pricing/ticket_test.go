package pricing

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
)

func TestOnlyItsClusterReadsAnUnchangedID(t *testing.T) {
	old, fresh := []byte("old"), []byte("fresh")
	made := signer{keys: [][]byte{old}, cluster: "a"}
	id := made.sign(newTicket(dispatch.Request{}, &fare.Terms{Rates: fare.Rates{Base: 300}, Factor: fare.One}, 7))
	if got, ok := (signer{keys: [][]byte{fresh, old}, cluster: "a"}).read(id); !ok || got.ExpiresAt != 7 || got.Price.Items[0].Amount != 300 {
		t.Errorf("while the secret is being changed, got %+v, %v", got, ok)
	}
	for _, other := range []signer{{keys: [][]byte{fresh}, cluster: "a"}, {keys: [][]byte{old}, cluster: "b"}, {cluster: "a"}} {
		if _, ok := other.read(id); ok {
			t.Errorf("%+v reads it", other)
		}
	}
	if _, ok := made.read(signer{cluster: "a"}.sign(ticket{})); ok {
		t.Error("an id that was made with no key is read")
	}
	for i := range len(id) {
		changed := []byte(id)
		changed[i] ^= 1
		for _, bad := range []string{id[:i], string(changed)} {
			if _, ok := made.read(bad); ok {
				t.Errorf("%q is read", bad)
			}
		}
	}
}
