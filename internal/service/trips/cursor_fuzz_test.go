package trips

import (
	"encoding/base64"
	"testing"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
)

func FuzzCursors(f *testing.F) {
	const partitions = 4
	s := &Service{config: Config{Machines: partition.NewSet(partitions)}}
	id := partition.TripID{TimeMs: 1_700_000_000_000, Partition: 1, Home: 2}.String()
	f.Add([]byte(id))
	f.Add(wire.Marshal(partition.Position{At: 5, TripID: id}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var taken []string // the trips that accepted cursors name
		testkit.BoundedAllocation(t, len(data), func() {
			if s.checkQuery(Query{Cursor: string(data)}) == nil {
				taken = append(taken, string(data))
			}
			if query, err := s.ledgerQuery(LedgerQuery{Cursor: base64.RawURLEncoding.EncodeToString(data)}); err == nil {
				taken = append(taken, query.After.TripID)
			}
		})
		for _, text := range taken {
			if id, _ := partition.ParseTripID(text, partitions); len(data) > 0 && (id.String() != text || id.Partition >= partitions) {
				t.Errorf("took %q as %+v", text, id)
			}
		}
	})
}
