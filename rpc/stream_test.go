package rpc

import (
	"testing"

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
	await(t, "the Raft lane's call is open", func() bool { return openCalls(b.server) == 1 })
	s, err := dial(a.peer("b"), Bulk)
	if err != nil {
		t.Fatal(err)
	}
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
			await(t, "b forgets the old call", func() bool { return openCalls(b.server) == 2 })
		}
	}
}
