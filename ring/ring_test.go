package ring

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

const partitions = 64

func randomNodes(rng *rand.Rand, count, zones int) []Node {
	nodes := make([]Node, count)
	for i := range nodes {
		nodes[i] = Node{ID: fmt.Sprintf("%x", rng.Uint64()), Zone: fmt.Sprint(i % zones)}
	}
	return nodes
}

func TestPartitionNeverChanges(t *testing.T) {
	// xxHash64 of "" is 0xef46db3751d8e999, and of "a" 0xd24ec4f1a98c6e5b.
	for key, want := range map[string]int{"": 0x99 % 64, "a": 0x5b % 64} {
		if got := Partition(key, 64); got != want {
			t.Errorf("Partition(%q) = %d, want %d: stored keys would be lost", key, got, want)
		}
	}
}

func TestJoinOrderDoesNotMatter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	nodes := randomNodes(rng, 5, 2)
	want := New(nodes, partitions)
	for range 20 {
		rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
		if got := New(append(nodes, nodes[0]), partitions); !reflect.DeepEqual(got, want) {
			t.Fatalf("order %v gives another ring", nodes)
		}
	}
}

func TestReplicasAreOnDistinctNodesAndZones(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for count := range 10 {
		for zones := 1; zones <= 4; zones++ {
			for _, partitions := range []int{1, 7, 64} {
				nodes := randomNodes(rng, count, zones)
				r := New(nodes, partitions)
				for p := range r.Partitions() {
					ids, inZones := map[string]bool{}, map[string]bool{}
					for _, id := range r.Replicas(p) {
						ids[id] = true
						inZones[nodes[slices.IndexFunc(nodes, func(n Node) bool { return n.ID == id })].Zone] = true
					}
					if len(ids) != min(Copies, count) || len(inZones) != min(Copies, count, zones) {
						t.Fatalf("%d nodes in %d zones: partition %d is on %d nodes in %d zones", count, zones, p, len(ids), len(inZones))
					}
				}
			}
		}
	}
}

func TestJoinsStayBalancedAndMoveLittle(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 60 {
		nodes := randomNodes(rng, 7, 1)
		for count := 4; count <= len(nodes); count++ {
			before, after := New(nodes[:count-1], partitions), New(nodes[:count], partitions)
			held, moved := map[string]int{}, 0
			for p := range partitions {
				for _, id := range after.Replicas(p) {
					held[id]++
					if !slices.Contains(before.Replicas(p), id) {
						moved++
					}
				}
			}
			mean := float64(Copies*partitions) / float64(count)
			if float64(moved) > 2*mean {
				t.Fatalf("node %d's join moves %d replicas; the ideal is %.1f", count, moved, mean)
			}
			for id, replicas := range held {
				if float64(replicas) > 1.35*mean {
					t.Fatalf("%s holds %d replicas among %d nodes; the mean is %.1f", id, replicas, count, mean)
				}
			}
		}
	}
}
