package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/temporalio/tchannel-go"
)

// maxHandlerTime bounds a handler whose caller set no deadline.
const maxHandlerTime = time.Minute

// maxReplyBytes leaves the rest of an answer for refusing further requests.
const maxReplyBytes = maxBatchBytes / 2

// serveStream answers each batch of one TChannel call with a refusal, or with the
// replies of inline handlers.
func (t *Transport) serveStream(_ context.Context, call *tchannel.InboundCall) {
	if !t.enter() {
		return
	}
	defer t.running.Done()

	s := stream{from: call, to: call.Response()}
	for {
		head, batch, err := s.receive()
		if errors.Is(err, io.EOF) {
			s.finish()
			return
		} else if err != nil {
			_ = call.Response().SendSystemError(err) // the caller redials either way
			return
		}
		var refusal []byte
		replies, err := t.dispatch(head, batch)
		if err != nil {
			refusal = []byte(err.Error())
		}
		if s.send(refusal, replies) != nil {
			return // the caller times out
		}
	}
}

func (t *Transport) dispatch(head, batch []byte) (replies []byte, err error) {
	h, err := decodeHeader(head)
	if err != nil {
		return nil, err
	}
	if cluster := *t.cluster.Load(); cluster != "" && h.cluster != "" && cluster != h.cluster {
		return nil, fmt.Errorf("%s belongs to cluster %s, not %s", t.config.Address, cluster, h.cluster)
	}
	if h.to != t.config.Node {
		return nil, fmt.Errorf("%s is now node %s", t.config.Address, t.config.Node)
	}
	if err := t.agreeVersion(h); err != nil {
		return nil, err
	}
	p := t.setPeer(h.from, h.address)
	if p == nil {
		return nil, errors.New("the node is stopping")
	}
	p.heardFrom()
	back := p.links[h.lane]

	handlers := *t.handlers.Load()
	err = eachFrame(batch, func(f frame) {
		if f.kind == replyFrame || f.kind == errorFrame {
			back.resolve(f)
			return
		}
		var (
			reply []byte
			err   error
		)
		switch handler, known := handlers[f.method]; {
		case !known:
			err = fmt.Errorf("it does not serve %s yet", f.method)
		case handler.inline:
			reply, err = handler.serve(t.ctx, h.from, f.payload)
		case t.serveLater(handler.serve, f, back):
			return
		default:
			err = errors.New("it is overloaded")
		}
		if len(replies) > 0 && len(replies)+len(reply) > maxReplyBytes {
			err = errors.New("it has too much to reply at once")
		}
		if f.kind == requestFrame {
			replies = replyTo(f, reply, err).appendTo(replies)
		}
	})
	return replies, err
}

// serveLater runs a handler that may wait, unless too many are waiting already.
func (t *Transport) serveLater(serve Handler, f frame, back *link) bool {
	select {
	case t.serving <- struct{}{}:
	default:
		return false
	}
	t.workers.Go(&t.running, func() {
		defer func() { <-t.serving }()
		timeout := maxHandlerTime
		if f.timeoutMs > 0 && f.timeoutMs < uint64(maxHandlerTime.Milliseconds()) {
			timeout = time.Duration(f.timeoutMs) * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.ctx, timeout)
		defer cancel()
		reply, err := serve(ctx, back.peer.node, f.payload)
		if f.kind == requestFrame {
			_ = back.enqueue(replyTo(f, reply, err), nil) // on failure the caller times out
		}
	})
	return true
}

func replyTo(request frame, reply []byte, err error) frame {
	if err != nil {
		return frame{kind: errorFrame, id: request.id, payload: []byte(err.Error())}
	}
	return frame{kind: replyFrame, id: request.id, payload: reply}
}
