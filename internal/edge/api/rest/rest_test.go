package rest

import (
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/api/problem"
)

// guardedRequests gives a heartbeat's authorization with a secret and with none.
func guardedRequests(t testing.TB) map[string]func() {
	key := []byte("a key")
	text, err := auth.Sign(key, auth.Caller{Role: auth.Driver, Subject: "ann"}, time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	c := credentials{authorization: "Bearer " + text, host: "127.0.0.1:8080"}
	requests := map[string]func(){}
	for name, g := range map[string]guard{"token": newGuard([][]byte{key}, ""), "origin": newGuard(nil, "")} {
		requests[name] = func() {
			if _, refusal := g.authorize(Drivers, c, time.Now()); refusal != nil {
				t.Fatal(refusal)
			}
		}
	}
	return requests
}

func TestTheGuardAllocatesNothing(t *testing.T) {
	for name, authorize := range guardedRequests(t) {
		if allocations := testing.AllocsPerRun(100, authorize); allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkGuard(b *testing.B) {
	for name, authorize := range guardedRequests(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				authorize()
			}
		})
	}
}

func TestAdviceToRetryStatesItsConditions(t *testing.T) {
	description := New(Config{}).OpenAPI().Info.Description
	for text, conditions := range map[string][]string{
		problem.ErrTimeout.Detail: {"Idempotency-Key"},
		description:               {"Idempotency-Key", "idempotency_retention_s"},
	} {
		for _, condition := range conditions {
			if !strings.Contains(text, condition) {
				t.Errorf("%q does not name %s", text, condition)
			}
		}
	}
}
