package recovery

import (
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
)

func TestOnlyAPartitionWithNoRunningMajorityIsRebuilt(t *testing.T) {
	// A replica is its node, the voters that it knows, and ! if it is halted or * if it leads. The most recent is first.
	for _, tc := range []struct {
		name, replicas string
		working, led   bool
	}{
		{"electing", "a:abc b:abc", true, false},
		{"one down", "a:abc b:abc*", true, true},
		{"one halted", "a:abc! b:abc c:abc*", true, true},
		{"two down", "a:abc", false, false},
		{"a leader that has not noticed", "a:abc*", false, false},
		{"one down and one halted", "a:abc! b:abc", false, false},
		{"a learner is no vote", "a:abc d:abc", false, false},
		{"a removed replica remembers old voters", "a:abc d:adb", false, false},
		{"rebuilt, beside a halted replica with a later term", "b:abc! a:a*", true, true},
		{"none", "", false, false},
	} {
		var replicas []located
		for text := range strings.FieldsSeq(tc.replicas) {
			r := located{node: text[:1]}
			for _, c := range text[2:] {
				switch c {
				case '!':
					r.Halted = &replica.Halt{}
				case '*':
					r.Leader = r.node
				default:
					r.Members = append(r.Members, replica.Member{Node: string(c)})
				}
			}
			replicas = append(replicas, r)
		}
		if working, leader := quorum(replicas); working != tc.working || (leader != nil) != tc.led {
			t.Errorf("%s: working is %v, and the leader %+v", tc.name, working, leader)
		}
	}
}

func TestANodeThatMayBeAliveOrAPartitionWithNoReplicaStopsThePlan(t *testing.T) {
	found := survey{view: &catalog.View{Catalog: &catalog.Catalog{}}, answers: map[string]inventory{"a": {}, "d": {}, "e": {}}, silent: []string{"b"}}
	got := obstacles(client.RecoveryPlan{Rebuild: []client.Rebuild{{Partition: 1, Survivor: "a"}, {Partition: 2}}}, found)
	if len(got) != 2 || !strings.Contains(got[0], "node b") || !strings.Contains(got[1], "partitions [2]") {
		t.Errorf("the obstacles are %q", got)
	}
}
