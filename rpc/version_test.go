package rpc

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
)

func startAt(t *testing.T, node, cluster string, versions Versions) *Transport {
	t.Helper()
	listener := listen(t)
	transport := testkit.Must(New(Config{Node: node, Listener: listener, Address: listener.Addr().String(), Versions: versions}))(t)
	transport.SetCluster(cluster)
	transport.Handle(quick, echo)
	t.Cleanup(transport.Close)
	return transport
}

func TestVersionIsRecordedBeforeItsFirstCallIsServed(t *testing.T) {
	for cluster, want := range map[string]uint32{"c": 2, "": 0} {
		var recorded atomic.Uint32
		a := startAt(t, "a", "c", Versions{Reached: 2, Newest: 2})
		b := startAt(t, "b", cluster, Versions{Newest: 2, Record: func(v uint8) { recorded.Store(uint32(v)) }})
		a.SetPeer("b", b.config.Address)
		if _, err := a.Call(t.Context(), "b", quick, nil); err != nil || recorded.Load() != want {
			t.Errorf("a node of cluster %q recorded version %d, want %d: %v", cluster, recorded.Load(), want, err)
		}
	}
}

func TestOlderBuildIsRefusedOnlyAfterTheRise(t *testing.T) {
	older, newer := startAt(t, "older", "c", Versions{}), startAt(t, "newer", "c", Versions{Newest: 2})
	older.SetPeer("newer", newer.config.Address)
	newer.SetPeer("older", older.config.Address)
	for _, risen := range []bool{false, true} {
		if risen {
			newer.RaiseVersion(2)
		}
		for to, from := range map[string]*Transport{"newer": older, "older": newer} {
			_, err := from.Call(t.Context(), to, quick, nil)
			if (err != nil) != risen || risen && !strings.Contains(err.Error(), "can do only 1: upgrade it") {
				t.Errorf("risen %t: a call to %s gave %v", risen, to, err)
			}
		}
	}
}
