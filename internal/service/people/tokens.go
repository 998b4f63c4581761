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
)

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
	}
	return nil
}

// IssueTime dates a new token, so that it outlives every revocation so far, and no later one.
func (s *Service) IssueTime(c auth.Caller) (time.Time, error) {
	if s.config.Host.ClockWrong() {
		return time.Time{}, errClockWrong
	}
	return time.UnixMilli(max(s.now(), ceilSecond(s.Access(personOf(c)).RevokedBefore))), nil
}

// ceilSecond is for comparing with a token's iat, which is in whole seconds.
func ceilSecond(ms int64) int64 { return (ms + 999) / 1000 * 1000 }

// Revoke refuses the caller's tokens that have been issued so far. It picks a time ahead
// of every clock, and returns once every clock has passed it, so that no token made
// before the call survives, and none made after it is refused.
func (s *Service) Revoke(ctx context.Context, c auth.Caller) (before time.Time, err error) {
	if err := s.require(); err != nil {
		return before, err
	}
	offsets := s.clockOffsets(ctx)
	entries, err := s.change(ctx, func(all *dispatch.Standings, own dispatch.HashKey) []dispatch.Entry {
		return all.Revoke(personOf(c), own, ceilSecond(s.now()+slices.Max(offsets)+unseenSkew.Milliseconds()))
	})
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
