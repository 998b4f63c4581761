package regions

import (
	"testing"
	"time"
)

func TestNewURLsHoldBackOffersOnlyIfTheOldDid(t *testing.T) {
	l, moved := newLink("east", []string{"https://old.example.com"}, true), []string{"https://new.example.com"}
	if !l.at(moved).survey().awaited {
		t.Error("new URLs have ended a starting node's wait for its first probe")
	}
	l.endpoints[0].probe.began, l.greeting.Reclaimed = time.Now(), 7
	if seen := l.at(moved).survey(); seen.awaited || seen.greeting.Reclaimed != 7 {
		t.Errorf("after a probe that told of a reclaim, new URLs give %+v", seen)
	}
}
