package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/temporalio/tchannel-go"
)

const (
	// ackTimeout is how long a peer may take to acknowledge a batch.
	ackTimeout = 1500 * time.Millisecond
	// slowestBytesPerSecond extends that for large batches.
	slowestBytesPerSecond = 1 << 20
	// A TChannel call must have a deadline, so each is replaced halfway to it.
	streamLife = time.Hour
)

// session is one connection, from dial to failure. It has a TChannel channel
// to itself, because a channel shares one connection between all calls to a
// peer and redials behind a lock that ignores deadlines.
type session struct {
	peer     *peer
	lane     Lane
	address  string
	channel  *tchannel.Channel
	ctx      context.Context // ends, with the cause, when the connection does
	end      context.CancelCauseFunc
	ackTimer *time.Timer // runs during an exchange, and ends the session

	stream     *stream
	endStream  context.CancelFunc
	streamedAt time.Time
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
	s.ackTimer = time.AfterFunc(ackTimeout, func() { s.end(tchannel.ErrTimeout) })
	if _, err := s.exchange(nil); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) connect(ctx context.Context, network, address string) (net.Conn, error) {
	config := &s.peer.transport.config
	open := config.Dial
	if open == nil {
		open = dialer.From(config.Listener.Addr().String(), address).DialContext
	}
	conn, err := open(ctx, network, address)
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
	s.ackTimer.Reset(ackTimeout + time.Duration(len(batch))*time.Second/slowestBytesPerSecond)
	defer s.ackTimer.Stop()
	if s.stream == nil || time.Since(s.streamedAt) > streamLife/2 {
		if err := s.renewStream(); err != nil {
			return nil, err
		}
	}
	t := s.peer.transport
	h := header{
		lane: s.lane, cluster: *t.cluster.Load(), from: t.config.Node, address: t.config.Address, to: s.peer.node,
		version: t.Version(), newest: t.newest(),
	}
	if err := s.stream.send(h.encode(), batch); err != nil {
		return nil, err
	}
	refusal, replies, err := s.stream.receive()
	if err == nil && len(refusal) > 0 {
		err = errors.New(string(refusal))
	}
	return replies, err
}

func (s *session) renewStream() error {
	if s.stream != nil {
		s.stream.finish()
		s.endStream()
	}
	var ctx context.Context
	ctx, s.endStream = context.WithTimeout(s.ctx, streamLife)
	call, err := s.channel.BeginCall(ctx, s.address, serviceName, "batches", nil)
	if err == nil {
		s.stream, s.streamedAt = &stream{to: call, from: call.Response()}, time.Now()
	}
	return err
}

func (s *session) close() {
	s.end(net.ErrClosed)
	s.channel.Close()
}
