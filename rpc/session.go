package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/hailring/hailring/internal/dialer"
	"github.com/temporalio/tchannel-go"
)

const (
	// silenceLimit is how long a peer may take to acknowledge a batch.
	silenceLimit = 1500 * time.Millisecond
	// slowestBytesPerSecond extends that for large batches.
	slowestBytesPerSecond = 1 << 20
)

// session is one connection, from dial to failure. It has a TChannel channel
// to itself, because a channel shares one connection between all calls to a
// peer and redials behind a lock that ignores deadlines.
type session struct {
	peer    *peer
	lane    Lane
	address string
	channel *tchannel.Channel
	ctx     context.Context // ends, with the cause, when the connection does
	end     context.CancelCauseFunc
}

// dial connects, and checks with an empty batch that the right node listens there.
func dial(p *peer, lane Lane) (*session, error) {
	s := &session{peer: p, lane: lane, address: *p.address.Load()}
	s.ctx, s.end = context.WithCancelCause(p.ctx)
	var err error
	if s.channel, err = tchannel.NewChannel(serviceName, &tchannel.ChannelOptions{Dialer: s.connect}); err != nil {
		s.end(err)
		return nil, err
	}
	if _, err := s.exchange(nil); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) connect(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dialer.From(s.peer.transport.config.Listener.Addr().String(), address).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return s.peer.transport.guard(s.ctx, conn, tls.Client, s.end), nil
}

func (s *session) exchange(batch []byte) (replies []byte, err error) {
	defer func() {
		if err != nil && s.ctx.Err() != nil {
			err = context.Cause(s.ctx)
		}
	}()
	ctx, cancel := context.WithTimeout(s.ctx, silenceLimit+time.Duration(len(batch))*time.Second/slowestBytesPerSecond)
	defer cancel()
	call, err := s.channel.BeginCall(ctx, s.address, serviceName, "batch", nil)
	if err != nil {
		return nil, err
	}
	t := s.peer.transport
	h := header{lane: s.lane, cluster: *t.cluster.Load(), from: t.config.Node, address: t.config.Address, to: s.peer.node}
	if err := writeArgs(call, h.encode(), batch); err != nil {
		return nil, err
	}
	refusal, replies, err := readArgs(call.Response())
	if err == nil && len(refusal) > 0 {
		err = errors.New(string(refusal))
	}
	return replies, err
}

func (s *session) close() {
	s.end(net.ErrClosed)
	s.channel.Close()
}
