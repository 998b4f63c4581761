package membership

import (
	"bytes"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
)

func TestOnlyNodesWithTheKeyJoin(t *testing.T) {
	one, two := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	startWith := func(t *testing.T, id string, keys [][]byte) *Gossip {
		c := config(Metadata{ID: id})
		c.Keys = keys
		g := testkit.Must(Start(c))(t)
		t.Cleanup(g.Close)
		return g
	}
	for name, c := range map[string]struct {
		joiner, member [][]byte
		refusal        string
	}{
		"the same key":    {[][]byte{one}, [][]byte{one}, ""},
		"during a change": {[][]byte{two, one}, [][]byte{one, two}, ""},
		"another key":     {[][]byte{two}, [][]byte{one}, "has another secret"},
		"a step skipped":  {[][]byte{two, one}, [][]byte{one}, "has another secret"},
		"no key":          {nil, [][]byte{one}, "has a secret and this node has none"},
		"an open member":  {[][]byte{one}, nil, "has no secret and this node has one"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			joiner, member := startWith(t, "a", c.joiner), startWith(t, "b", c.member)
			err := joiner.Join(member.address())
			if c.refusal == "" {
				if err != nil || len(joiner.Members()) != 2 {
					t.Errorf("got %v, among %+v", err, joiner.Members())
				}
				return
			}
			if refusals := joiner.Refusals(); err == nil || len(refusals) != 1 || !strings.Contains(refusals[0], c.refusal) {
				t.Errorf("got %v, with the refusals %q", err, refusals)
			}
			if len(joiner.Members()) != 1 || len(member.Members()) != 1 {
				t.Errorf("they met: %+v, %+v", joiner.Members(), member.Members())
			}
		})
	}
}
