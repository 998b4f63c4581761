package async

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"
)

func TestAContextEndsWithinTheGrainBeforeItsTime(t *testing.T) {
	var shared SharedDeadline
	random, end := rand.New(rand.NewPCG(1, 0)), time.Now().Add(time.Hour)
	made := map[context.Context]bool{}
	const requests = 2000
	for range requests {
		end = end.Add(time.Duration(random.IntN(1200)-100) * time.Microsecond)
		ctx := shared.Until(t.Context(), end)
		if got, _ := ctx.Deadline(); got.After(end) || end.Sub(got) > DeadlineGrain {
			t.Fatalf("asked for %v, got %v", end, got)
		}
		made[ctx] = true
	}
	if len(made) > requests/10 {
		t.Errorf("%d requests took %d contexts", requests, len(made))
	}
}

func TestAContextEndsWithItsOwnParentOnly(t *testing.T) {
	var shared SharedDeadline
	parent, cancel := context.WithCancel(t.Context())
	end := time.Now().Add(time.Hour)
	own, other := shared.Until(parent, end), shared.Until(t.Context(), end)
	if cancel(); own.Err() == nil || other.Err() != nil {
		t.Errorf("its own: %v; another's: %v", own.Err(), other.Err())
	}
}
