package replica

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hailring/hailring/internal/cluster/store"
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// The log is compared with a plain slice through appends, overwrites,
// truncations and restarts.
func TestLogEqualsASlice(t *testing.T) {
	s, err := store.Open(store.Config{Dir: "/data", FS: vfs.NewMem()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := Found(s, "a", [][]string{{"a"}}, func(int, Writer) {}); err != nil {
		t.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	model := []*pb.Entry{nil, {Term: new(foundedAt.Term)}} // by index
	applied, term := foundedAt.Index, foundedAt.Term
	var log *raftLog
	for round := range 300 {
		if round%40 == 0 {
			if log, err = loadLog(s.DB, 0); err != nil {
				t.Fatal(err)
			}
		}
		batch := s.DB.NewBatch()
		if err := log.maybeTruncate(batch, applied, 300); err != nil {
			t.Fatal(err)
		}
		if unapplied := uint64(len(model)) - 1 - applied; rng.IntN(4) == 0 && unapplied > 0 {
			model, term = model[:applied+1+rng.Uint64N(unapplied)], term+1
		}
		first := len(model)
		for range 1 + rng.IntN(40) {
			model = append(model, &pb.Entry{Index: new(uint64(len(model))), Term: new(term), Data: bytes.Repeat([]byte{byte(round)}, rng.IntN(4000))})
		}
		log.append(batch, model[first:])
		if err := batch.Commit(pebble.NoSync); err != nil {
			t.Fatal(err)
		}
		log.trimTail()
		if rng.IntN(8) == 0 {
			applied += rng.Uint64N(uint64(len(model)) - applied)
		}
		compareLog(t, rng, log, model)
	}
	if log.truncated == foundedAt {
		t.Fatal("the log was never truncated")
	}
}

func compareLog(t *testing.T, rng *rand.Rand, log *raftLog, model []*pb.Entry) {
	t.Helper()
	first, _ := log.FirstIndex()
	if last, _ := log.LastIndex(); last != uint64(len(model))-1 {
		t.Fatalf("the last index is %d, want %d", last, len(model)-1)
	}
	if _, err := log.Entries(first-1, first, 0); !errors.Is(err, raft.ErrCompacted) {
		t.Fatalf("a truncated entry gave %v", err)
	}
	lo := first + rng.Uint64N(uint64(len(model))-first)
	hi := lo + 1 + rng.Uint64N(uint64(len(model))-lo)
	for _, maxSize := range []uint64{math.MaxUint64, 20_000} {
		entries, err := log.Entries(lo, hi, maxSize)
		if err != nil || len(entries) == 0 || maxSize == math.MaxUint64 && uint64(len(entries)) != hi-lo {
			t.Fatalf("Entries(%d, %d, %d) gave %d, %v", lo, hi, maxSize, len(entries), err)
		}
		for i, got := range entries {
			if want := model[lo+uint64(i)]; got.GetIndex() != want.GetIndex() || got.GetTerm() != want.GetTerm() || !bytes.Equal(got.GetData(), want.GetData()) {
				t.Fatalf("entry %d differs", want.GetIndex())
			}
		}
	}
	for _, index := range []uint64{first - 1, lo} {
		if term, err := log.Term(index); err != nil || term != model[index].GetTerm() {
			t.Fatalf("Term(%d) = %d, %v; want %d", index, term, err, model[index].GetTerm())
		}
	}
}
