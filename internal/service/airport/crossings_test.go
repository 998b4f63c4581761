package airport

import (
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
)

func TestSightingsFromTheFutureAreNotProposed(t *testing.T) {
	now := time.Now()
	kept := madeBy(now, []dispatch.Sighting{{DriverID: "ann", AtUs: now.Add(time.Hour).UnixMicro()}, {DriverID: "bob", AtUs: now.UnixMicro()}})
	if len(kept) != 1 || kept[0].DriverID != "bob" {
		t.Errorf("kept %+v", kept)
	}
}
