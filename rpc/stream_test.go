package rpc

import (
	"cmp"
	"context"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/temporalio/tchannel-go"
)

// openCalls counts the TChannel calls that a channel still keeps, made or served.
func openCalls(channel *tchannel.Channel) (count int) {
	for _, p := range channel.IntrospectState(&tchannel.IntrospectionOptions{}).RootPeers {
		for _, c := range append(p.InboundConnections, p.OutboundConnections...) {
			count += c.InboundExchange.Count + c.OutboundExchange.Count
		}
	}
	return count
}

func TestBatchesShareOneCallWhichIsReplacedBeforeItsDeadline(t *testing.T) {
	a, b := start(t, "a"), start(t, "b")
	a.SetPeer("b", b.config.Address)
	testkit.Await(t, "the Raft lane's call is open", func() bool { return openCalls(b.server) == 1 })
	s := testkit.Must(dial(a.peer("b"), Bulk))(t)
	defer s.close()
	exchange := func() {
		t.Helper()
		replies, err := s.exchange(frame{method: quick.Name, payload: []byte("!")}.appendTo(nil))
		if want := (frame{kind: replyFrame, payload: []byte("a!")}).appendTo(nil); err != nil || string(replies) != string(want) {
			t.Fatalf("got %q, %v", replies, err)
		}
	}

	for _, expired := range []bool{false, false, true} {
		old := s.stream
		if exchange(); s.stream != old {
			t.Fatal("a young call was replaced")
		}
		s.streamedAt = s.streamedAt.Add(-streamLife)
		if expired {
			s.endStream()
		}
		if exchange(); s.stream == old || openCalls(s.channel) != 1 {
			t.Fatalf("expired: %v; replaced: %v; calls kept: %d", expired, s.stream != old, openCalls(s.channel))
		}
		if !expired {
			testkit.Await(t, "b forgets the old call", func() bool { return openCalls(b.server) == 2 })
		}
	}
}

func TestRepliesTooLargeForOneAnswerAreRefusedSingly(t *testing.T) {
	b := start(t, "b")
	b.Handle(quick, func(context.Context, string, []byte) ([]byte, error) { return make([]byte, maxReplyBytes/4), nil })
	var batch []byte
	for range 10 {
		batch = frame{method: quick.Name}.appendTo(batch)
	}
	replies, err := b.dispatch(header{version: 1, newest: 1, from: "a", address: start(t, "a").config.Address, to: "b"}.encode(), batch)
	kinds := map[frameKind]int{}
	if err := cmp.Or(err, eachFrame(replies, func(f frame) { kinds[f.kind]++ })); err != nil {
		t.Fatal(err)
	}
	if len(replies) > maxBatchBytes || kinds[replyFrame] != 3 || kinds[errorFrame] != 7 {
		t.Errorf("%d bytes, of the kinds %v", len(replies), kinds)
	}
}
