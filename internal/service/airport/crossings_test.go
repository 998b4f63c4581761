package airport

import (
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
)

func TestSightingsFromTheFutureAreNotProposed(t *testing.T) {
	defer func() {
		if recover() != nil {
			t.Error("the service went to its host")
		}
	}()
	var hostless Service
	hostless.commit(t.Context(), 0, []dispatch.Sighting{{DriverID: "ann", AtUs: time.Now().Add(time.Hour).UnixMicro()}})
}
