package rpc

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/test/testkit"
)

var (
	quick = Method{Name: "quick", Lane: Positions, Inline: true}
	slow  = Method{Name: "slow", Lane: Control}
)

func echo(_ context.Context, from string, request []byte) ([]byte, error) {
	return append([]byte(from), request...), nil
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t testing.TB, node string) *Transport { return startWith(t, node, nil) }

func startWith(t testing.TB, node string, config *tls.Config) *Transport {
	return startOn(t, node, listen(t), config)
}

func startOn(t testing.TB, node string, listener net.Listener, config *tls.Config) *Transport {
	t.Helper()
	transport, err := New(Config{Node: node, Listener: listener, Address: listener.Addr().String(), TLS: config})
	if err != nil {
		t.Fatal(err)
	}
	transport.Handle(quick, echo)
	transport.Handle(slow, echo)
	t.Cleanup(transport.Close)
	return transport
}

// pair gives a the address of b, which must learn a's from its calls.
func pair(t testing.TB) (a, b *Transport) {
	a, b = startWith(t, "a", peerTLS(t, oldLine)), startWith(t, "b", peerTLS(t, oldLine))
	a.SetPeer("b", b.config.Address)
	return a, b
}

func TestEachCallGetsItsOwnReply(t *testing.T) {
	a, _ := pair(t)
	var calls sync.WaitGroup
	for i := range 500 {
		calls.Go(func() {
			request := fmt.Appendf(nil, "request %d", i)
			reply, err := a.Call(t.Context(), "b", []Method{quick, slow}[i%2], request)
			if err != nil || string(reply) != "a"+string(request) {
				t.Errorf("%s: got %q, %v", request, reply, err)
			}
		})
	}
	calls.Wait()
}

func TestSizesAroundTChannelFrames(t *testing.T) {
	a, _ := pair(t)
	sizes := []int{0, 1, 3 << 20}
	for size := 65_300; size < 65_560; size++ {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		request := bytes.Repeat([]byte{byte(size)}, size)
		if reply, err := a.Call(t.Context(), "b", quick, request); err != nil || !bytes.Equal(reply[1:], request) {
			t.Fatalf("%d bytes: got %d, %v", size, len(reply), err)
		}
	}
	if _, err := a.Call(t.Context(), "b", quick, make([]byte, maxBatchBytes)); !errors.Is(err, errQueueFull) {
		t.Fatalf("an oversized request gave %v", err)
	}
}

func TestWaitingHandlerDelaysNoOther(t *testing.T) {
	a, b := pair(t)
	stuck := Method{Name: "stuck", Lane: Control}
	entered, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	b.Handle(stuck, func(context.Context, string, []byte) ([]byte, error) {
		close(entered)
		<-release
		return nil, errors.New("no seats")
	})
	go func() {
		_, err := a.Call(t.Context(), "b", stuck, nil)
		done <- err
	}()
	<-entered
	if _, err := a.Call(t.Context(), "b", slow, nil); err != nil {
		t.Error(err)
	}
	close(release)
	if err := <-done; err == nil || errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "no seats") {
		t.Errorf("the handler's error came back as %v", err)
	}
}

func TestMessagesArriveInOrder(t *testing.T) {
	a, b := pair(t)
	note := Method{Name: "note", Lane: Raft, Inline: true}
	received := make(chan byte, 200)
	b.Handle(note, func(_ context.Context, _ string, message []byte) ([]byte, error) {
		received <- message[0]
		return nil, nil
	})
	for i := range byte(200) {
		if !a.Send("b", note, []byte{i}) {
			t.Fatalf("message %d was not queued", i)
		}
	}
	for want := range byte(200) {
		if got := <-received; got != want {
			t.Fatalf("got message %d, want %d", got, want)
		}
	}
}

func TestStrangersAreRefusedWithTheReason(t *testing.T) {
	for reason, prepare := range map[string]func(a, b *Transport) string{
		"is now node b":                   func(_, _ *Transport) string { return "wiped" },
		"belongs to cluster two, not one": func(a, b *Transport) string { a.SetCluster("one"); b.SetCluster("two"); return "b" },
	} {
		a, b := start(t, "a"), start(t, "b")
		target := prepare(a, b)
		a.SetPeer(target, b.config.Address)
		if _, err := a.Call(t.Context(), target, quick, nil); !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want %q", err, reason)
		}
	}
}

func TestGonePeerIsNoticedAndFoundAgainAtANewAddress(t *testing.T) {
	a, b := pair(t)
	gone := make(chan string, 1)
	a.OnGone(func(node string) { gone <- node })
	if _, err := a.Call(t.Context(), "b", Method{Name: quick.Name, Lane: Raft}, nil); err != nil {
		t.Fatal(err)
	}
	b.Close()
	if node := <-gone; node != "b" || a.Reachable("b") {
		t.Fatalf("gone: %s; reachable: %v", node, a.Reachable("b"))
	}
	if _, err := a.Call(t.Context(), "b", slow, nil); !errors.Is(err, ErrUnreachable) {
		t.Fatalf("a call to a gone peer gave %v", err)
	}

	startWith(t, "b", a.config.TLS).SetPeer("a", a.config.Address)
	testkit.Await(t, "b answers again", func() bool {
		_, err := a.Call(t.Context(), "b", slow, nil)
		return err == nil
	})
}

func TestSilentPeerIsDownButNotGone(t *testing.T) {
	for name, config := range map[string]*tls.Config{"plain": nil, "TLS": peerTLS(t, oldLine)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			callSilentPeer(t, startWith(t, "a", config))
		})
	}
}

func callSilentPeer(t *testing.T, a *Transport) {
	frozen := listen(t)
	defer frozen.Close()
	a.OnGone(func(string) { t.Error("silence was taken for a crash") })
	a.SetPeer("b", frozen.Addr().String())
	if _, err := a.Call(t.Context(), "b", slow, nil); !errors.Is(err, ErrUnreachable) {
		t.Fatalf("got %v", err)
	}
	testkit.Await(t, "b counts as down", func() bool { return !a.Reachable("b") })
	a.Close()
}

func FuzzBatch(f *testing.F) {
	f.Add(header{lane: Bulk, from: "a", to: "b"}.encode(), frame{kind: requestFrame, id: 7, method: "m", payload: []byte("x")}.appendTo(nil))
	f.Fuzz(func(t *testing.T, arg2, batch []byte) {
		if h, err := decodeHeader(arg2); err == nil && h.lane >= laneCount {
			t.Fatalf("lane %d was accepted", h.lane)
		}
		total := 0
		_ = eachFrame(batch, func(f frame) { total += len(f.method) + len(f.payload) })
		if total > len(batch) {
			t.Fatalf("%d bytes came out of %d", total, len(batch))
		}
	})
}

func BenchmarkCall(b *testing.B) {
	b.Run("plain", func(b *testing.B) { benchmarkCall(b, nil) })
	b.Run("TLS", func(b *testing.B) { benchmarkCall(b, peerTLS(b, oldLine)) })
}

func benchmarkCall(b *testing.B, config *tls.Config) {
	for _, m := range []Method{quick, slow} {
		b.Run(m.Name, func(b *testing.B) {
			from := startWith(b, "a", config)
			from.SetPeer("b", startWith(b, "b", config).config.Address)
			b.SetParallelism(64)
			b.RunParallel(func(pb *testing.PB) {
				for request := make([]byte, 64); pb.Next(); {
					if _, err := from.Call(b.Context(), "b", m, request); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}

func TestPacedCallsWaitOnlyWhileNothingIsUrgent(t *testing.T) {
	a, _ := pair(t)
	paced := quick
	paced.Pace = time.Millisecond
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			for i := range 20 {
				if reply, err := a.Call(t.Context(), "b", paced, []byte{byte(i)}); err != nil || reply[1] != byte(i) {
					t.Errorf("call %d: got %q, %v", i, reply, err)
				}
			}
		})
	}
	calls.Wait()

	// This link has no pump, so only its frames can end an hour's lingering.
	l := newPeer(a, "c", "").links[Positions]
	for _, urgent := range []frame{{}, {pace: time.Hour, payload: make([]byte, fullBytes)}} {
		if err := l.enqueue(frame{pace: time.Hour}, nil); err != nil || len(l.urgent) > 0 {
			t.Fatalf("a paced frame would leave at once (%v)", err)
		}
		calls.Go(func() { _ = l.enqueue(urgent, nil) })
		l.linger(time.Now().Add(time.Hour))
		calls.Wait()
		if _, nextAt := l.swapQueue(nil); nextAt.IsZero() != (urgent.pace == 0) || time.Until(nextAt) > maxLinger {
			t.Errorf("after a frame with pace %v, the next may wait until %v", urgent.pace, nextAt)
		}
	}
	if err := l.enqueue(frame{pace: time.Millisecond}, nil); err != nil || len(l.urgent) == 0 {
		t.Errorf("a frame would wait at the slower pace of the last batch (%v)", err)
	}
}
