package people

import (
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/state/partition"
)

// A recovery may lose partition 0's last writes. A node that kept them would disagree with one that starts later.
func TestARecoveryReplacesTheStandingsInMemory(t *testing.T) {
	suspension := func(who byte, next partition.ChangeMark) partition.ChangeRun {
		return partition.ChangeRun{Entries: []dispatch.Entry{{Standing: &dispatch.Standing{Hash: dispatch.PersonHash{who}, SuspendedAt: 1}}}, Next: next}
	}
	all, before, after := table{changed: make(chan struct{})}, partition.ChangeMark{Seq: 9}, partition.ChangeMark{Seq: 4, Restored: 100}
	all.take(partition.ChangeMark{}, suspension(1, before))
	all.take(before, suspension(2, after))
	all.take(before, suspension(3, partition.ChangeMark{Seq: 10})) // a slow reply from before the recovery
	if len(all.standings.ByHash) != 1 || !all.standings.ByHash[dispatch.PersonHash{2}].Suspended() || all.suspended != 1 || all.mark != after {
		t.Errorf("the table has %v, of which %d suspended, up to %v", all.standings.ByHash, all.suspended, all.mark)
	}
}
