package people

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
)

const (
	// unseenSkew is how far ahead a clock that cannot be asked is taken to be: that of
	// another region, of a node that is down, or of the machine that runs hailring token.
	unseenSkew = time.Second
	// replyMargin is kept back from the wait for a revocation's time.
	replyMargin = 300 * time.Millisecond
)

var clockMethod = rpc.Method{Name: "people.clock", Lane: rpc.Control, Inline: true}

// The reasons for which Check refuses a token, besides ErrNotLoaded.
var (
	ErrRevoked   = errors.New("the token has been revoked")
	ErrSuspended = errors.New("the token's holder is suspended")
	ErrErased    = errors.New("the token is from before its holder's erasure")
)

var errStillRevoking = fault.New(fault.Unavailable, "unavailable", "an earlier revocation of these tokens is still under way; the request is safe to send again")

func personOf(c auth.Caller) dispatch.Person {
	return dispatch.Person{Role: dispatch.Party(c.Role), ID: c.Subject}
}

// Check says whether a well-signed token is still good. It reads only memory, and allocates nothing.
func (s *Service) Check(token auth.Claims) error {
	if !s.Loaded() {
		return ErrNotLoaded
	}
	switch access := s.Access(personOf(token.Caller)); {
	case token.IssuedAt*1000 < access.RevokedBefore:
		s.counts.revokedSeen.Add(1)
		return ErrRevoked
	case access.Suspended:
		return ErrSuspended
	case token.IssuedAt*1000 < erasedBefore(access):
		return ErrErased
	}
	return nil
}

// Limits says why a token may only finish a ride, if so: its holder is suspended, or has been erased since it was issued.
func (s *Service) Limits(token auth.Claims) (suspended, erased bool) {
	access := s.Access(personOf(token.Caller))
	return access.Suspended, token.IssuedAt*1000 < erasedBefore(access)
}

// erasedBefore is the time before which a token is taken to be older than the person's erasure.
func erasedBefore(a dispatch.Access) int64 {
	if a.ErasedAt == 0 {
		return 0
	}
	return a.ErasedAt + unseenSkew.Milliseconds()
}

// IssueTime dates a new token, so that it outlives every revocation and erasure so far, and no later one.
func (s *Service) IssueTime(c auth.Caller) (time.Time, error) {
	if s.config.Host.ClockWrong() {
		return time.Time{}, errClockWrong
	}
	return time.UnixMilli(max(s.now(), earliestIssue(s.Access(personOf(c))))), nil
}

// earliestIssue is the first date that a good token can have. It may be ahead of every clock.
func earliestIssue(a dispatch.Access) int64 { return ceilSecond(max(a.RevokedBefore, erasedBefore(a))) }

// ceilSecond is for comparing with a token's iat, which is in whole seconds.
func ceilSecond(ms int64) int64 { return (ms + 999) / 1000 * 1000 }

// Revoke refuses the caller's tokens that have been issued so far. It picks a time ahead
// of every clock, and returns once every clock has passed it, so that no token made
// before the call survives, and none made after it is refused.
func (s *Service) Revoke(ctx context.Context, c auth.Caller, actor string) (before time.Time, err error) {
	if err := s.require(); err != nil {
		return before, err
	}
	offsets, crowded := s.clockOffsets(ctx), false
	entries, err := s.change(ctx, func(all *dispatch.Standings, own dispatch.HashKey) (change dispatch.PeopleCommand) {
		access := all.Of(personOf(c))
		pastEveryClock := ceilSecond(s.now() + slices.Max(offsets) + unseenSkew.Milliseconds())
		// Each call that overlaps another adds a second, which must not pile up. A longer lead is a wrong clock's.
		if lead := earliestIssue(access) - pastEveryClock; 0 < lead && lead <= 2000 {
			crowded = true
			return change
		}
		change.Merge = dispatch.Revoke(personOf(c), own, max(pastEveryClock, earliestIssue(access)+1))
		if access.ErasedAt == 0 { // or the event would bring the id back
			change.Revoked = &dispatch.Revocation{Holder: personOf(c), Actor: actor}
		}
		return change
	})
	if crowded {
		err = errStillRevoking
	}
	if err != nil {
		return before, err
	}
	s.counts.revocations.Add(1)
	before = time.UnixMilli(ceilSecond(entries[0].Standing.RevokedBefore))
	wait := before.Sub(s.config.Host.Now()) - time.Duration(slices.Min(offsets))*time.Millisecond
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)-replyMargin) // IssueTime needs no wait
	}
	async.Sleep(ctx, wait)
	return before, nil
}

// clockOffsets lists by how many milliseconds the nodes' clocks are ahead of this one's.
// It leaves out those that are wrong, since such a node issues no token.
func (s *Service) clockOffsets(ctx context.Context) []int64 {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	others := s.config.Router.Others()
	offsets := make([]int64, len(others)+1)
	var calls sync.WaitGroup
	for i, node := range others {
		calls.Go(func() {
			reply, _ := s.config.Network.Call(ctx, node, clockMethod, nil) // no reply does not decode
			if theirs, err := wire.Unmarshal[int64](reply); err == nil && !dispatch.Ahead(theirs, s.now()) && !dispatch.Ahead(s.now(), theirs) {
				offsets[i] = theirs - s.now()
			}
		})
	}
	calls.Wait()
	return offsets
}

func (s *Service) handleClock(context.Context, string, []byte) ([]byte, error) {
	if s.config.Host.ClockWrong() {
		return nil, errClockWrong
	}
	return wire.Marshal(s.now()), nil
}
