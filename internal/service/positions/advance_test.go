package positions

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

const (
	epochMs = 1_800_000_000_000
	// rolloverMs is the 1,024 weeks by which a GPS receiver can be out.
	rolloverMs = 1024 * 7 * 86_400_000
)

// beat is a heartbeat. Its times are in seconds after epochMs.
type beat struct {
	heard, dated float64
	accuracyM    float32
}

// play gives the record after each beat. Beat i is at longitude i.
func play(errorMs int64, beats []beat) (records []record) {
	var old *record
	for i, b := range beats {
		fix := fixAt("d", point(1, float64(i)), epochMs+int64(b.dated*1000)+errorMs)
		fix.AccuracyM = b.accuracyM
		next := recordOf(&fix, epochMs+int64(b.heard*1000))
		advance(old, &next)
		old, records = &next, append(records, next)
	}
	return records
}

func TestWhichFixShowsWhateverTheClocksError(t *testing.T) {
	// Each begins after a steady run, whose last fix is at -4 s. Shows is -1 for that fix.
	run := []beat{{-12, -12, 5}, {-8, -8, 5}, {-4, -4, 5}}
	for name, test := range map[string]struct {
		beats []beat
		shows []int
	}{
		"one older fix":             {[]beat{{0, -30, 5}, {4, 4, 5}}, []int{-1, 1}},
		"one slightly older":        {[]beat{{-3.9, -4.5, 5}}, []int{-1}},
		"stored fixes, oldest last": {[]beat{{60, 60, 5}, {63, 56, 5}, {66, 52, 5}, {69, 48, 5}}, []int{0, 0, 0, 0}},
		"stored fixes, in order":    {[]beat{{60, 60, 5}, {62, 0, 5}, {64, 4, 5}, {66, 8, 5}, {68, 12, 5}}, []int{0, 0, 0, 0, 0}},
		"an older fix, repeated":    {[]beat{{0, -30, 5}, {4, -30, 5}, {8, -30, 5}, {12, -30, 5}}, []int{-1, -1, -1, -1}},
		"stored fixes between live": {[]beat{{0, -60, 5}, {1, 1, 5}, {4, -56, 5}, {5, 5, 5}, {8, -52, 5}}, []int{-1, 1, 1, 3, 3}},
		"set back an hour":          {[]beat{{0, -3600, 5}, {4.3, -3596, 5}, {8, -3592, 5}, {12, -3588, 5}}, []int{-1, -1, 2, 3}},
		"set back, with a fix every 5 s": {
			[]beat{{0, -3600, 5}, {4, -3600, 5}, {8, -3595, 5}, {12, -3590, 5}, {16, -3585, 5}, {20, -3580, 5}, {24, -3580, 5}, {28, -3575, 5}},
			[]int{-1, -1, -1, -1, -1, 5, 6, 7},
		},
		"wide, and dated ahead":     {[]beat{{-3, 60, 3000}}, []int{-1}},
		"set forward an hour":       {[]beat{{0, 3600, 5}, {4, 3604, 5}, {5, 3590, 5}, {8, 3608, 5}}, []int{0, 1, 1, 3}},
		"one fix from 2099":         {[]beat{{0, 2.3e9, 5}, {4, 4, 5}, {5, 0, 5}}, []int{0, 1, 1}},
		"wide, and invalid":         {[]beat{{0, 0, 3000}, {4, 4, -1}, {8, 8, 900}}, []int{-1, -1, 2}},
		"wide for long":             {[]beat{{20, 20, 3000}, {28, 28, 3000}, {32, 32, -1}}, []int{-1, 1, 2}},
		"a good one after the wide": {[]beat{{40, 40, 3000}, {41, 36, 5}}, []int{0, 1}},
	} {
		for _, errorMs := range []int64{0, -11_000, 60_000, -rolloverMs} {
			for i, r := range play(errorMs, slices.Concat(run, test.beats))[len(run):] {
				heardMs := epochMs + int64(test.beats[i].heard*1000)
				if got := int(r.Point.Lng) - len(run); got != test.shows[i] || r.TimeMs != heardMs {
					t.Errorf("%s, with an error of %d ms: after beat %d, %d shows, heard at %d", name, errorMs, i, got, r.TimeMs-epochMs)
				}
			}
		}
	}
}

func TestASteadyRunPutsFixesOnTheClustersClock(t *testing.T) {
	for _, errorMs := range []int64{0, -45_000, 60_000, -rolloverMs} {
		last := play(errorMs, []beat{{0, 0, 5}, {4, 4, 5}, {8, 8, 5}, {30, 12, 5}})[3]
		if got := fixTimeMs(&last) - epochMs; got != 12_000 {
			t.Errorf("with an error of %d ms, the fix of 12 s is dated %d ms", errorMs, got)
		}
	}
}

func TestTheFirstFormatIsThatOfVersion1(t *testing.T) {
	le := binary.LittleEndian
	for name, test := range map[string]struct {
		datedMs, wantMs int64
		wantFlags       byte
	}{
		"undated": {0, epochMs, 0}, "late": {epochMs - 45_000, epochMs - 45_000, 0}, "from the future": {epochMs + 60_000, epochMs, 2},
	} {
		fix := fixAt("d", point(1, 2), test.datedMs)
		fix.AccuracyM = -1
		want := le.AppendUint64(le.AppendUint64([]byte{2, 0, 1, 'd', test.wantFlags}, math.Float64bits(1)), math.Float64bits(2))
		want = append(le.AppendUint64(want, uint64(test.wantMs)), 0, 0, 0, 0, 0)
		if got := appendRecord(newList(firstFormat, 0, 0), "d", "", new(recordOf(&fix, epochMs))); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", name, got, want)
		}
	}
}

func TestOnlyTimeAsLeaderCountsAsSilence(t *testing.T) {
	t.Parallel()
	began := time.Now()
	c := startCluster(t, 3)
	var leader *Tracker
	testkit.Await(t, "a leader to count silence", func() bool {
		at := slices.IndexFunc(c.trackers, func(t *Tracker) bool { return t.SilentMs(0, 0) > 0 })
		leader = c.trackers[max(at, 0)]
		return at >= 0
	})
	if got := leader.SilentMs(0, 0); got > time.Since(began).Milliseconds() {
		t.Errorf("%d ms of silence in a cluster that is %v old", got, time.Since(began))
	}
	if got := leader.SilentMs(0, time.Now().Add(time.Second).UnixMilli()); got != 0 {
		t.Errorf("%d ms of silence just after a heartbeat", got)
	}
	c.wrongClock.Store(c.Nodes[c.indexOf(leader.self)].Host)
	testkit.Await(t, "a node that refuses heartbeats to count none", func() bool { return leader.SilentMs(0, 0) == 0 })
}
