package catalog

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/rpc"
)

// candidates are nodes that belong to no cluster yet, by id.
type candidates map[string]*Cache

func startCandidates(t *testing.T, ids ...string) candidates {
	nodes, addresses := candidates{}, map[string]string{}
	for _, id := range ids {
		local, err := store.Open(store.Config{Dir: t.TempDir()})
		must(t, err)
		t.Cleanup(func() { _ = local.Close() })
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		addresses[id] = listener.Addr().String()
		transport, err := rpc.New(rpc.Config{Node: id, Listener: listener, Address: addresses[id]})
		must(t, err)
		t.Cleanup(transport.Close)
		nodes[id], err = OpenCache(id, local, transport)
		must(t, err)
	}
	for self, node := range nodes {
		for id, address := range addresses {
			if id != self {
				node.transport.SetPeer(id, address)
			}
		}
	}
	return nodes
}

func foundingOf(ids ...string) *Catalog {
	var founders []Node
	for _, id := range ids {
		founders = append(founders, Node{ID: id})
	}
	return Founding(founders, 2, false, dispatch.Version1)
}

func (c candidates) clusters() (ids []string) {
	for _, node := range c {
		if view := node.View(); view != nil && !slices.Contains(ids, view.Cluster) {
			ids = append(ids, view.Cluster)
		}
	}
	return ids
}

func TestAFoundingYieldsToTheClusterOfAnyFounder(t *testing.T) {
	for _, early := range []string{"a", "b", "c"} {
		nodes, alone := startCandidates(t, "a", "b", "c"), foundingOf(early)
		must(t, nodes[early].Found(t.Context(), alone))
		for _, node := range nodes {
			must(t, node.Found(t.Context(), foundingOf("a", "b", "c")))
		}
		if got := nodes.clusters(); !slices.Equal(got, []string{alone.Cluster}) {
			t.Errorf("%s founded %s first, and there are the clusters %q", early, alone.Cluster, got)
		}
	}
}

func TestAnInterruptedFoundingIsFinishedByTheNext(t *testing.T) {
	nodes, begun := startCandidates(t, "a", "b", "c"), foundingOf("a", "b", "c")
	testkit.Must(nodes["a"].pledge(begun))(t)
	if got := nodes.clusters(); got != nil {
		t.Fatalf("one pledge of three founded %q", got)
	}
	must(t, nodes["b"].Found(t.Context(), foundingOf("a", "b")))
	if got := nodes.clusters(); !slices.Equal(got, []string{begun.Cluster}) {
		t.Errorf("got the clusters %q, want %s", got, begun.Cluster)
	}
}

func TestAMissingFounderIsNamedAndNothingIsFounded(t *testing.T) {
	nodes := startCandidates(t, "a", "b")
	err := nodes["a"].Found(t.Context(), foundingOf("a", "b", "gone"))
	if err == nil || !strings.Contains(err.Error(), "founder gone") || nodes.clusters() != nil {
		t.Errorf("got %v, and the clusters %q", err, nodes.clusters())
	}
}

func TestRivalFoundingsThatShareANodeFoundOneCluster(t *testing.T) {
	ids := []string{"a", "b", "c", "d"}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, nodes := rand.New(rand.NewPCG(seed, 0)), startCandidates(t, ids...)
			shared := ids[random.IntN(len(ids))]
			var rivals sync.WaitGroup
			for _, self := range ids {
				seen := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id != self && id != shared && random.IntN(2) == 0 })
				rivals.Go(func() {
					if err := nodes[self].Found(t.Context(), foundingOf(seen...)); err != nil {
						t.Error(err)
					}
				})
			}
			rivals.Wait()
			if got := nodes.clusters(); len(got) != 1 {
				t.Errorf("got the clusters %q", got)
			}
		})
	}
}
