package replica

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
)

func unsavedGroup(t *testing.T) *group {
	t.Helper()
	s := testkit.Must(store.Open(store.Config{Dir: "/data", FS: vfs.NewMem()}))(t)
	t.Cleanup(func() { _ = s.Close() })
	return &group{db: s.DB, raftLog: &raftLog{disk: s.DB}, reader: &stateReader{db: s.DB, prefix: statePrefix(0), active: new(sync.WaitGroup)}}
}

func TestReadsDoNotDependOnWhatIsSaved(t *testing.T) {
	g, want := unsavedGroup(t), map[string]string{}
	random := rand.New(rand.NewPCG(1, 0))
	anyKey := func() string { return strconv.Itoa(random.IntN(30)) }
	for i := range 5000 {
		u, key, value := &g.reader.unsaved, anyKey(), strconv.Itoa(i)[:random.IntN(2)*len(strconv.Itoa(i))]
		switch choice := random.IntN(20); {
		case choice < 6:
			u.Set([]byte(key), []byte(value))
			want[key] = value
		case choice < 12:
			_, present := want[key]
			u.SetLater([]byte(key), !present, func() []byte { return []byte(value) })
			want[key] = value
		case choice < 17:
			u.Delete([]byte(key))
			delete(want, key)
		case choice == 17:
			u.DeleteRange([]byte(key), []byte(key+"5"))
			maps.DeleteFunc(want, func(k, _ string) bool { return k >= key && k < key+"5" })
		default:
			g.applied.At.Index++
			if err := g.saveNow(); err != nil {
				t.Fatal(err)
			}
		}

		key = anyKey()
		got, err := g.reader.Get([]byte(key))
		if value, present := want[key]; err != nil || (got != nil) != present || string(got) != value {
			t.Fatalf("step %d: %s is %q, %v; want %q, present: %v", i, key, got, err, value, present)
		}
		start, end, most := key, key+anyKey(), 1+random.IntN(20)
		endKey, scan := []byte(end), g.reader.Scan
		if random.IntN(2) == 0 {
			end, endKey = "~", nil
		}
		var wanted, scanned []string
		for _, k := range slices.Sorted(maps.Keys(want)) {
			if k >= start && k < end {
				wanted = append(wanted, k+"="+want[k])
			}
		}
		if random.IntN(2) == 0 {
			scan = g.reader.ScanBack
			slices.Reverse(wanted)
		}
		err = scan([]byte(start), endKey, func(k, v []byte) bool {
			scanned = append(scanned, string(k)+"="+string(v))
			return len(scanned) < most
		})
		if wanted = wanted[:min(most, len(wanted))]; err != nil || !slices.Equal(scanned, wanted) {
			t.Fatalf("step %d: scanning from %s to %s gave %v, %v; want %v", i, start, end, scanned, err, wanted)
		}
	}
}

func TestAShortLivedRecordCostsNothing(t *testing.T) {
	g := unsavedGroup(t)
	u, key := &g.reader.unsaved, []byte("message")
	encode := func() []byte { t.Error("the record was encoded"); return nil }
	u.SetLater(key, true, encode)
	u.SetLater(key, false, encode)
	u.Delete(key)
	batch := g.db.NewBatch()
	defer batch.Close()
	if u.writeTo(stateWriter{batch: batch}); !batch.Empty() || u.size != 0 {
		t.Errorf("it left %d writes and %d bytes", batch.Count(), u.size)
	}
}
