package backup

import (
	"errors"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
)

func TestLateAndRivalCommandsChangeNothing(t *testing.T) {
	set := partition.NewSet(1)
	machines, disk := NewMachines(set), &partitiontest.Disk{Values: map[string][]byte{}}
	load := func(attempt uint64, key string) []byte {
		return command{Attempt: attempt, Load: []record{{Key: []byte(key), Value: []byte("v")}}}.encode()
	}
	write := partition.Command(dispatch.Command{At: 1, Shift: &dispatch.Shift{DriverID: "ann"}})
	m, err := machines.Open(0, disk)
	for i, step := range []struct {
		command []byte
		refusal error
		serving bool
	}{
		{command{Attempt: 1, Seal: true}.encode(), nil, false},
		{write, partition.ErrRestoring, false},
		{command{Attempt: 1, Unseal: true}.encode(), nil, true},
		{command{Attempt: 1, Seal: true}.encode(), nil, true},
		{command{Attempt: 2, Seal: true}.encode(), nil, false},
		{command{Attempt: 2, Clear: true}.encode(), nil, false},
		{load(2, "Abandoned"), nil, false},
		{command{Attempt: 3, Seal: true}.encode(), nil, false},
		{command{Attempt: 3, Unseal: true}.encode(), nil, false},
		{command{Attempt: 3, Clear: true}.encode(), nil, false},
		{load(2, "Rival"), errSuperseded, false},
		{command{Attempt: 2, Open: &receipt{}}.encode(), errSuperseded, false},
		{load(3, "Kept"), nil, false},
		{command{Attempt: 3, Clear: true}.encode(), nil, false},
		{command{Attempt: 3, Open: &receipt{}}.encode(), nil, true},
		{load(3, "Late"), nil, true},
		{command{Attempt: 4, Seal: true}.encode(), errSuperseded, true},
		{write, nil, true},
	} {
		if err != nil {
			t.Fatal(err)
		}
		_, outcome := m.Apply(step.command, false)
		if err = m.Flush(disk); err != nil {
			t.Fatal(err)
		}
		m.Published()
		if refusal, ok := errors.AsType[*replica.Refusal](outcome); ok {
			outcome = refusal.Err
		} else if errors.Is(outcome, replica.ErrReopen) {
			m.Close()
			outcome = nil
			m, err = machines.Open(0, disk)
		}
		if _, closed := set.Machine(0); !errors.Is(outcome, step.refusal) || (closed == nil) != step.serving {
			t.Fatalf("step %d gave %v, and left the machine with %v", i, outcome, closed)
		}
	}
	for key, want := range map[string]bool{"Abandoned": false, "Rival": false, "Kept": true, "Late": false} {
		if _, stored := disk.Values[key]; stored != want {
			t.Errorf("%s is stored: %v", key, stored)
		}
	}
}
