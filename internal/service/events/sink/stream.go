package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
)

// stream publishes to one JetStream stream.
type stream struct {
	js       jetstream.JetStream
	defaults jetstream.StreamConfig
	// exists is cleared by any failure, since the server may have lost its disk.
	exists   atomic.Bool
	creating singleflight.Group
	health   condition
}

func newStream(js jetstream.JetStream, defaults jetstream.StreamConfig, log *slog.Logger) *stream {
	return &stream{js: js, defaults: defaults, health: condition{
		log: log.With("stream", defaults.Name), broken: "NATS does not take messages", mended: "NATS takes messages again",
	}}
}

func message(subject, id, contentType string, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgIDHeader: {id}, "Content-Type": {contentType}}}
}

func (s *stream) connected() bool { return s.js.Conn().IsConnected() }

// publish returns nil once all the messages are stored. After an error any of them may be.
func (s *stream) publish(ctx context.Context, messages []*nats.Msg) error {
	if !s.connected() {
		return nats.ErrDisconnected
	}
	err := s.ensure(ctx)
	if err == nil {
		err = s.send(ctx, messages)
	}
	if ctx.Err() == nil {
		s.exists.Store(err == nil)
		s.health.report(err)
	}
	return err
}

// ensure creates the stream unless some stream has its subjects. One that exists
// is the operator's, and is never changed.
func (s *stream) ensure(ctx context.Context) error {
	if s.exists.Load() {
		return nil
	}
	_, err, _ := s.creating.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(ctx, ackTimeout)
		defer cancel()
		_, err := s.js.StreamNameBySubject(ctx, s.defaults.Subjects[0])
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, err = s.js.CreateStream(ctx, s.defaults)
		}
		return nil, err
	})
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("JetStream does not answer; start nats-server with --jetstream: %w", err)
	}
	return err
}

func (s *stream) send(ctx context.Context, messages []*nats.Msg) error {
	acks := make([]jetstream.PubAckFuture, len(messages))
	for i, m := range messages {
		var err error
		if acks[i], err = s.js.PublishMsgAsync(m); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
