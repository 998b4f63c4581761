package sink

import (
	"context"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
)

func TestAnEventOfAnotherKindGoesToItsOwnSubject(t *testing.T) {
	n := partitiontest.New(t, 1, nil)
	n.Disks[0].Set([]byte("s"), wire.Marshal(partition.Feed{Head: 1}))
	n.Disks[0].Set([]byte("f\x00\x00\x00\x00\x00\x00\x00\x01"), wire.Marshal(partition.Event{Event: dispatch.Event{Kind: "rider.edited", RecordID: "rita"}}))
	n.Reopen(0)
	s := New(Config{Encode: func(_ context.Context, e partition.Event) ([]byte, error) { return []byte(e.Subject()), nil }})
	waves, _, err := s.readWaves(t.Context(), n.Machines[0], 0)
	if err != nil || len(waves) != 1 || waves[0][0].Subject != "hailring.events.rider.edited" || string(waves[0][0].Data) != "rita" {
		t.Errorf("got %+v, %v", waves, err)
	}
}
