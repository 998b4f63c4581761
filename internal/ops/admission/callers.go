package admission

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
)

const (
	// PollsPerPerson is how many long-polls and streams one driver or rider may have open.
	PollsPerPerson = 16
	// burst is how long a caller may accumulate unused allowance.
	burst = 4 * time.Second

	callerShards  = 256
	sweepInterval = 10 * time.Second
)

// callers holds what each role and subject has used, so a fresh token resets
// nothing. A rate is one timestamp (the generic cell rate algorithm), which lets a
// fleet's worth fit in maps that the garbage collector need not scan.
type callers struct {
	seed   maphash.Seed
	shards [callerShards]callerShard
}

type callerShard struct {
	mu sync.Mutex
	// refilledAt is when a caller will have its whole burst again. A past time equals no entry.
	refilledAt map[uint64]time.Duration
	sweptAt    time.Duration
	polls      map[uint64]int
}

func (c *callers) init() {
	c.seed = maphash.MakeSeed()
	for i := range c.shards {
		c.shards[i].refilledAt, c.shards[i].polls = map[uint64]time.Duration{}, map[uint64]int{}
	}
}

func (c *callers) lock(caller auth.Caller) (*callerShard, uint64) {
	key := maphash.Comparable(c.seed, caller)
	shard := &c.shards[key%callerShards]
	shard.mu.Lock()
	return shard, key
}

// spend takes one request from the caller's allowance, if there is one.
func (c *callers) spend(caller auth.Caller, perSecond int, now time.Time) bool {
	shard, key := c.lock(caller)
	defer shard.mu.Unlock()
	at := now.Sub(epoch)
	if at-shard.sweptAt >= sweepInterval {
		shard.sweptAt = at
		maps.DeleteFunc(shard.refilledAt, func(_ uint64, until time.Duration) bool { return until <= at })
	}
	until := max(shard.refilledAt[key], at) + time.Second/time.Duration(perSecond)
	if until-at > burst {
		return false
	}
	shard.refilledAt[key] = until
	return true
}

func (c *callers) openPoll(caller auth.Caller) bool {
	shard, key := c.lock(caller)
	defer shard.mu.Unlock()
	if shard.polls[key] == PollsPerPerson {
		return false
	}
	shard.polls[key]++
	return true
}

func (c *callers) closePoll(caller auth.Caller) {
	shard, key := c.lock(caller)
	defer shard.mu.Unlock()
	if shard.polls[key]--; shard.polls[key] == 0 {
		delete(shard.polls, key)
	}
}
