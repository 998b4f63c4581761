package membership

import (
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

func config(self Metadata) Config {
	return Config{Self: self, Bind: "127.0.0.1:0", AdvertiseIP: net.IPv4(127, 0, 0, 1), Log: slog.New(slog.DiscardHandler)}
}

func start(t *testing.T, self Metadata) *Gossip {
	t.Helper()
	g := testkit.Must(Start(config(self)))(t)
	t.Cleanup(g.Close)
	return g
}

func (g *Gossip) address() string { return g.list.LocalNode().Address() }

func awaitMember(t *testing.T, g *Gossip, what string, match func(Member) bool) {
	t.Helper()
	for timeout := time.After(time.Minute); !slices.ContainsFunc(g.Members(), match); {
		select {
		case <-g.Changed():
		case <-timeout:
			t.Fatalf("gave up waiting until %s: %+v", what, g.Members())
		}
	}
}

func TestAnnouncementsAndGoodbyesSpread(t *testing.T) {
	a, b := start(t, Metadata{ID: "a"}), start(t, Metadata{ID: "b", Zone: "east"})
	a.Seek([]string{b.address()})
	awaitMember(t, a, "b is found", func(m Member) bool { return m.ID == "b" && m.Alive && m.Zone == "east" })
	if _, port, _ := net.SplitHostPort(b.address()); !a.Knows("localhost:" + port) {
		t.Error("b is not known by its host name")
	}
	b.Announce("one", 7)
	awaitMember(t, a, "b's version arrives", func(m Member) bool { return m.Cluster == "one" && m.Version == 7 })
	b.Close()
	awaitMember(t, a, "b is down", func(m Member) bool { return m.ID == "b" && !m.Alive })
}

func TestNodeReturnsAsItselfAtANewAddress(t *testing.T) {
	a, before := start(t, Metadata{ID: "a"}), start(t, Metadata{ID: "b", Boot: 1})
	if err := before.Join(a.address()); err != nil {
		t.Fatal(err)
	}
	after := start(t, Metadata{ID: "b", Boot: 2})
	if err := after.Join(a.address()); err != nil {
		t.Fatal(err)
	}
	before.Close()
	for a.list.NumMembers() > 2 { // until the old boot's end has been heard
		time.Sleep(time.Millisecond)
	}
	awaitMember(t, a, "b is at its new address", func(m Member) bool { return m.ID == "b" && m.Alive && m.Gossip == after.address() })
}

func TestAnotherClusterIsRefusedWithTheReason(t *testing.T) {
	a, stray := start(t, Metadata{ID: "a", Cluster: "one"}), start(t, Metadata{ID: "b", Cluster: "two"})
	const reason = "it belongs to cluster one and this node to cluster two"
	if err := stray.Join(a.address()); err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v", err)
	}
	if refusals := stray.Refusals(); len(refusals) != 1 || !strings.Contains(refusals[0], reason) {
		t.Errorf("refusals: %q", refusals)
	}
	if len(a.Members()) != 1 || len(stray.Members()) != 1 {
		t.Errorf("the clusters merged: %+v, %+v", a.Members(), stray.Members())
	}
}

func TestOversizedCardIsAnErrorNotAPanic(t *testing.T) {
	if _, err := Start(config(Metadata{ID: "a", Zone: strings.Repeat("z", 600)})); err == nil || !strings.Contains(err.Error(), "zone") {
		t.Fatalf("got %v", err)
	}
}
