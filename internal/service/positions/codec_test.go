package positions

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/wire"
)

func sampleList() []byte {
	plain := fixAt("d1", london, 1)
	first := recordOf(&plain, 5)
	second := record{Point: point(-90, 180), TimeMs: math.MaxInt64, Value: state{
		stamp: stamp{math.MaxUint64, 1 << 40}, planVersion: 3, heading: 359.5, speedMps: 7, phoneMs: 7, offsetMs: -60_000, heldMs: 900, flags: pooling, seats: 6,
	}}
	return appendRecord(appendRecord(newList(listFormat, 0, 0), "d1", "", &first), strings.Repeat("é", 64), "pet,ramp", &second)
}

func reencode(list []byte) ([]byte, error) {
	again := newList(listFormat, 0, len(list))
	err := eachRun(list, func(ids, tags []string, records []record) {
		for i, id := range ids {
			again = appendRecord(again, id, tags[i], &records[i])
		}
	})
	return again, err
}

func TestListsSurviveEncodingAndDamageIsRefused(t *testing.T) {
	list := sampleList()
	if again, err := reencode(list); err != nil || !bytes.Equal(again, list) {
		t.Errorf("got %x (%v), want %x", again, err, list)
	}
	whole := 0
	for size := range len(list) {
		if _, err := reencode(list[:size]); err == nil {
			whole++
		}
	}
	if whole != 2 {
		t.Errorf("%d cut lists were accepted; only those with no record and with one are whole", whole)
	}
	if _, err := reencode([]byte{listFormat + 1, 0}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestFullQueueIsDroppedWithANotice(t *testing.T) {
	tracker, p, id := &Tracker{}, &peer{sending: true}, strings.Repeat("d", 128)
	for range (maxLists + 1) * listBytes / len(id) {
		tracker.broadcast++
		if tracker.queue([]*peer{p}, id, &record{}); len(p.lists) > maxLists {
			t.Fatalf("%d lists are queued", len(p.lists))
		}
	}
	if !p.missed {
		t.Error("records were dropped in silence")
	}
}

func TestMergeBelievesALeaderThatMissedTheLastFix(t *testing.T) {
	lastFix := record{Point: point(2, 2), TimeMs: 20, Value: state{phoneMs: 20, stamp: stamp{1, 900}, flags: available}}
	newLeader := record{Point: point(1, 1), TimeMs: 10, Value: state{phoneMs: 10, stamp: stamp{2, 1}, planVersion: 4}}
	want := record{Point: point(2, 2), TimeMs: 20, Value: state{phoneMs: 20, stamp: stamp{2, 1}, planVersion: 4}}
	if a, b := merge(&lastFix, &newLeader), merge(&newLeader, &lastFix); a != want || b != want {
		t.Errorf("got %+v and %+v, want %+v", a, b, want)
	}
}

// Whatever a peer sends, no handler panics, and what decodes encodes the same again.
func FuzzHandlers(f *testing.F) {
	f.Add([]byte{})
	f.Add(sampleList())
	f.Add(sampleList()[:40])
	f.Add([]byte{listFormat, 0xff, 0xff})
	f.Add(wire.Marshal(nearbyRequest{Center: london, RadiusM: 100, Limit: math.MaxInt, Shards: []geo.Shard{london.Shard(), math.MaxUint32}}))
	f.Add(wire.Marshal(nearbyRequest{Center: point(math.NaN(), 999), RadiusM: math.Inf(1), Limit: 1, Shards: []geo.Shard{london.Shard()}}))
	tracker := startCluster(f, 1).trackers[0]
	f.Add(wire.Marshal(fillRequest{tracker.currentLayout().digest, -1}))
	f.Fuzz(func(t *testing.T, data []byte) {
		once, decodeErr := reencode(data)
		if twice, err := reencode(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%x became %x (%v)", once, twice, err)
		}
		_, copiesErr := tracker.handleCopies(t.Context(), "peer", data)
		_, heartbeatsErr := tracker.handleHeartbeats(t.Context(), "peer", data)
		if damaged := decodeErr != nil; damaged != (copiesErr != nil) || damaged != (heartbeatsErr != nil) {
			t.Errorf("decoding gave %v, copies %v, heartbeats %v", decodeErr, copiesErr, heartbeatsErr)
		}
		_, _ = tracker.handleNearby(t.Context(), "peer", data)
		_, _ = tracker.handleFill(t.Context(), "peer", data)
	})
}
