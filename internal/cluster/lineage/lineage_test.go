package lineage

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/rpc"
)

// life is a history beside the brute-force record of it: one event for each count.
type life struct {
	history
	events []event
}

type event struct {
	token uint64
	wrote bool
}

func (l life) continued(random *rand.Rand, steps int) life {
	l.events = slices.Clone(l.events)
	for i := range steps {
		if i == 0 || random.IntN(3) == 0 {
			l.history = l.started(random.Uint64())
		} else {
			l.Written = l.count() + 1
		}
		l.events = append(l.events, event{token: l.lastRun().Token, wrote: l.Written == l.count()})
	}
	return l
}

func TestHistoriesForkOnlyWhenBothCopiesHaveWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var forks int
	for range 2000 {
		common := life{}.continued(random, random.IntN(150))
		a, b := common.continued(random, random.IntN(6)), common.continued(random, random.IntN(6))
		wrote := func(l life) bool {
			return slices.ContainsFunc(l.events[len(common.events):], func(e event) bool { return e.wrote })
		}
		merged := merge(a.history, b.history)
		if other := merge(b.history, a.history); other.Forked != merged.Forked || other.lastRun() != merged.lastRun() {
			t.Fatalf("the order of a merge matters: %v and %v", merged, other)
		}
		if merged.Forked != (wrote(a) && wrote(b)) || wrote(a) && !wrote(b) && merged.lastRun() != a.lastRun() {
			t.Fatalf("%v and %v gave %v", a.events, b.events, merged)
		}
		if want := len(b.events) == len(common.events); a.includes(b.history) != want {
			t.Fatalf("whether %v includes %v is not %v", a.events, b.events, want)
		}
		if merged.Forked {
			forks++
		}
	}
	if forks == 0 {
		t.Fatal("no fork was tried")
	}
}

// machine is a node, and its Network.
type machine struct {
	*Witness
	t     *testing.T
	disk  *vfs.MemFS
	peers map[string]*machine
	skew  time.Duration
}

// boot starts a node whose last process has ended.
func boot(t *testing.T, name string, disk *vfs.MemFS, peers ...*machine) (*machine, error) {
	for _, peer := range peers {
		peer.Gone(name)
	}
	return bootUnannounced(t, name, disk, peers...)
}

func bootUnannounced(t *testing.T, name string, disk *vfs.MemFS, peers ...*machine) (*machine, error) {
	s := testkit.Must(store.Open(store.Config{Dir: "/data", FS: disk}))(t)
	t.Cleanup(func() { _ = s.Close() })
	m := &machine{t: t, disk: disk, peers: map[string]*machine{}}
	var names []string
	for _, peer := range peers {
		m.peers[peer.self], names = peer, append(names, peer.self)
	}
	var err error
	if m.Witness, err = Open(s, "/data", name); err != nil {
		return m, err
	}
	return m, m.Confirm(t.Context(), m, "here", names)
}

func (m *machine) Handle(rpc.Method, rpc.Handler) {}

func (m *machine) Call(ctx context.Context, node string, _ rpc.Method, request []byte) ([]byte, error) {
	return m.peers[node].serveClaim(ctx, m.self, request)
}

// synced is what a power cut would leave.
func (m *machine) synced() *vfs.MemFS { return m.disk.CrashClone(vfs.CrashCloneCfg{}) }

func (m *machine) tell(peer *machine) error {
	return peer.Hear(m.self, m.AppendStamp(nil, peer.self), time.Now().Add(m.skew))
}

func (m *machine) write(peers ...*machine) {
	m.t.Helper()
	err := m.Commit(m.store.DB.NewBatch())
	for _, peer := range peers {
		err = errors.Join(err, m.tell(peer), peer.Commit(peer.store.DB.NewBatch()), peer.tell(m))
	}
	if err != nil {
		m.t.Fatal(err)
	}
}

func bootThree(t *testing.T) (a, b, c *machine) {
	a = testkit.Must(boot(t, "a", vfs.NewCrashableMem()))(t)
	b = testkit.Must(boot(t, "b", vfs.NewCrashableMem(), a))(t)
	c = testkit.Must(boot(t, "c", vfs.NewCrashableMem(), a, b))(t)
	c.write(a, b)
	return a, b, c
}

func TestAPowerCutIsNotAnOldCopy(t *testing.T) {
	a, b, c := bootThree(t)
	for range maxRuns + 2 {
		c = testkit.Must(boot(t, "c", c.synced(), a))(t)
		c.write(a)
	}
	c.write(b) // which has missed more starts than a history keeps
	if len(a.Forked())+len(b.Forked())+len(a.Refusals()) > 0 {
		t.Fatalf("forked %v and %v, refused %v", a.Forked(), b.Forked(), a.Refusals())
	}
	if size := len(c.AppendStamp(nil, "b")); size != stampBytes {
		t.Fatalf("nodes that agree still send %d bytes", size)
	}
}

func TestAnOldCopyIsRefusedForGood(t *testing.T) {
	a, b, c := bootThree(t)
	old := c.synced()
	c.write(a)
	restored, err := boot(t, "c", old, b, a)
	if !errors.Is(err, ErrOldCopy) || len(a.Refusals()) != 1 {
		t.Fatalf("got %v, and the witness noted %v", err, a.Refusals())
	}
	if _, err := boot(t, "c", restored.synced()); !errors.Is(err, ErrOldCopy) {
		t.Fatalf("with no witness, it got %v", err)
	}
	testkit.Must(boot(t, "c", c.synced(), a, b))(t).write(a, b) // the right directory is still welcome
}

func TestAnOldCopyThatStartedAloneStopsAtItsFirstMessage(t *testing.T) {
	a, _, c := bootThree(t)
	old := c.synced()
	c.write(a)
	restored := testkit.Must(boot(t, "c", old))(t)
	if err := restored.tell(a); !errors.Is(err, ErrUntrusted) {
		t.Fatalf("the witness got %v", err)
	}
	if err := a.tell(restored); !errors.Is(err, ErrOldCopy) || len(a.Forked()) > 0 {
		t.Fatalf("the copy got %v, and the witness lists %v", err, a.Forked())
	}
}

func TestAMachineResumedFromItsMemoryStops(t *testing.T) {
	a, _, c := bootThree(t)
	then := c.histories["c"]
	c.write(a)
	c.histories["c"] = then
	if err := a.tell(c); !errors.Is(err, ErrOldCopy) {
		t.Fatalf("got %v", err)
	}
}

func TestOfTwoCopiesOnlyTheFirstStarts(t *testing.T) {
	a, b, c := bootThree(t)
	one, two := c.synced(), c.synced()
	first := testkit.Must(boot(t, "c", one, a, b))(t)
	if _, err := boot(t, "c", two, a, b); !errors.Is(err, ErrOldCopy) {
		t.Fatalf("the second got %v", err)
	}
	first.write(a, b)
}

func TestAFreshCopyOfARunningNodeDoesNotEvictIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, c := bootThree(t)
		copied, silent := c.synced(), make(chan struct{})
		go func() {
			defer close(silent)
			for range 5 {
				time.Sleep(time.Second)
				if err := errors.Join(c.tell(a), a.tell(c)); err != nil {
					t.Error(err)
				}
			}
		}()
		if _, err := bootUnannounced(t, "c", copied, a, b); !errors.Is(err, ErrOldCopy) || len(a.Refusals()) != 1 {
			t.Errorf("the copy got %v", err)
		}
		<-silent
		testkit.Must(bootUnannounced(t, "c", c.synced(), a, b))(t) // after a power cut, of which nobody is told
	})
}

func TestAResumedMachineThatWritesOnIsAFork(t *testing.T) {
	a, b, c := bootThree(t)
	c.write(a, b)
	then, digest := c.histories["c"], c.digest
	c.write(a)
	c.histories["c"], c.digest, b.skew = then, digest, time.Minute
	if err := b.tell(c); err != nil {
		t.Fatal(err)
	}
	for range 5 {
		c.write(b)
	}
	if err := errors.Join(a.tell(b), b.tell(a)); err != nil || len(a.Forked()) != 1 {
		t.Fatalf("got %v, and the witness lists %v", err, a.Forked())
	}
}

func TestAForkIsFoundThroughAThirdNode(t *testing.T) {
	a, b, c := bootThree(t)
	old := c.synced()
	c.write(a)
	a.write()
	restored := testkit.Must(boot(t, "c", old, b))(t)
	restored.write(b)

	a = testkit.Must(boot(t, "a", a.synced()))(t)
	if err := errors.Join(b.tell(a), a.tell(b)); err != nil || !slices.Equal(a.Forked(), []string{"c"}) || !slices.Equal(b.Forked(), a.Forked()) {
		t.Fatalf("got %v; a lists %v and b %v", err, a.Forked(), b.Forked())
	}
	if err := b.tell(restored); !errors.Is(err, ErrOldCopy) {
		t.Fatalf("the copy got %v", err)
	}
	b.write()
	if again := testkit.Must(boot(t, "b", b.synced()))(t); len(again.Forked()) != 1 {
		t.Fatal("a restart forgot the fork")
	}
}
