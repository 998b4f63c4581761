// Package admission decides which requests a node accepts. Each class of work has
// its own concurrency limit, so a flood of one cannot starve another, and work
// that the next request replaces is shed before trips are. It knows nothing of the
// server that read the request, and runs no goroutine or timer.
package admission

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"golang.org/x/sync/semaphore"
)

// Class is a kind of work.
type Class uint8

// The classes. The first three are shed when the node falls behind.
const (
	Position Class = iota // one heartbeat
	Batch                 // many heartbeats
	Query                 // searches and lists
	Trip                  // whatever moves or reads a trip, a driver or money
	Poll                  // a request that waits for a change
	Control               // health, metrics and the operator's routes
	Stream                // an open WebSocket, whose handshake was a request of its own
	// Classes is how many there are.
	Classes
)

func (c Class) String() string {
	return [Classes]string{"position", "batch", "query", "trip", "poll", "control", "stream"}[c]
}

func (c Class) sheddable() bool { return c <= Query }

// Verdict is the answer to a request.
type Verdict uint8

// The verdicts.
const (
	Admitted     Verdict = iota
	Overloaded           // the node is behind, or the class is at its limit
	RateLimited          // the caller is over its rate
	TooManyPolls         // the caller has PollsPerPerson open
	// Verdicts is how many there are.
	Verdicts
)

func (v Verdict) String() string {
	return [Verdicts]string{"admitted", "overloaded", "rate_limited", "too_many_polls"}[v]
}

// Limits are those that an operator may change. Zero is no limit.
type Limits struct {
	// PersonRate is the requests a second of one driver or rider, and BackendRate of one backend.
	PersonRate, BackendRate int
	// Polls is how many long-polls may be open.
	Polls int
	// Connections is how many the API's listener keeps open. Streams may take nine in ten.
	Connections int
}

// DefaultLimits are ample for an app, and leave backends to the node's capacity.
func DefaultLimits() Limits { return Limits{PersonRate: 50, Polls: 10_000, Connections: 250_000} }

// Gate is one node's admission. It is safe for concurrent use.
type Gate struct {
	limits  Limits
	classes [Classes]classState
	callers callers
	backlog backlog

	batchBytes, otherBytes *semaphore.Weighted
	decoders               chan struct{}
}

// classState is the limit and the counters of one class.
type classState struct {
	size     int64
	inFlight atomic.Int64
	verdicts [Verdicts]atomic.Uint64
	_        [64]byte // keeps busy classes off each other's cache line
}

// New makes a Gate with nothing in flight.
func New(limits Limits) *Gate {
	g := &Gate{
		limits:     limits,
		batchBytes: semaphore.NewWeighted(batchBodyBytes),
		otherBytes: semaphore.NewWeighted(otherBodyBytes),
		decoders:   make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1)),
	}
	g.callers.init()
	g.backlog.runnable = runnableGoroutines()
	for class, size := range [Classes]int{Position: 4096, Batch: 256, Query: 1024, Trip: 4096, Poll: limits.Polls, Control: 256, Stream: limits.Connections - limits.Connections/10} {
		g.classes[class].size = int64(size)
	}
	return g
}

// Enter never blocks or allocates. A request that is Admitted must Leave.
func (g *Gate) Enter(class Class, caller auth.Caller, now time.Time) Verdict {
	verdict := g.decide(class, caller, now)
	g.classes[class].verdicts[verdict].Add(1)
	return verdict
}

func (g *Gate) decide(class Class, caller auth.Caller, now time.Time) Verdict {
	if rate := g.rateOf(caller.Role); rate > 0 && class != Stream && !g.callers.spend(caller, rate, now) {
		return RateLimited
	}
	if class.sheddable() && g.backlog.sheds(now) {
		return Overloaded
	}
	state := &g.classes[class]
	if state.inFlight.Add(1) > state.size && state.size > 0 {
		state.inFlight.Add(-1)
		return Overloaded
	}
	if isPersonalPoll(class, caller) && !g.callers.openPoll(caller) {
		state.inFlight.Add(-1)
		return TooManyPolls
	}
	return Admitted
}

// Leave ends a request that was Admitted.
func (g *Gate) Leave(class Class, caller auth.Caller) {
	g.classes[class].inFlight.Add(-1)
	if isPersonalPoll(class, caller) {
		g.callers.closePoll(caller)
	}
}

func isPerson(role auth.Role) bool { return role == auth.Driver || role == auth.Rider }

func isPersonalPoll(class Class, caller auth.Caller) bool {
	return (class == Poll || class == Stream) && isPerson(caller.Role)
}

func (g *Gate) rateOf(role auth.Role) int {
	switch {
	case isPerson(role):
		return g.limits.PersonRate
	case role == auth.Backend:
		return g.limits.BackendRate
	default:
		return 0
	}
}

// Stats counts the requests of each Class.
type Stats [Classes]struct {
	InFlight int64
	Verdicts [Verdicts]uint64
}

// Stats reads the counters.
func (g *Gate) Stats() (stats Stats) {
	for class := range stats {
		state := &g.classes[class]
		stats[class].InFlight = state.inFlight.Load()
		for verdict := range state.verdicts {
			stats[class].Verdicts[verdict] = state.verdicts[verdict].Load()
		}
	}
	return stats
}
