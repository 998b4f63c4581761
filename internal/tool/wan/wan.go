// Package wan stands in for the long cable between two regions on one machine. It
// carries TCP connections over loopback with a delay, and can be cut and mended.
package wan

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

// maxChunks bounds what one direction of a connection has on its way.
const maxChunks = 256

// Link carries any number of ports. It is safe for concurrent use.
type Link struct {
	oneWay  time.Duration
	ctx     context.Context
	close   context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	mended chan struct{} // nil unless the link is cut
}

// New makes a link with the given round trip.
func New(roundTrip time.Duration) *Link {
	l := &Link{oneWay: roundTrip / 2}
	l.ctx, l.close = context.WithCancel(context.Background())
	return l
}

// Carry opens a port whose connections come out at the address that target gives at the time, and returns its URL.
func (l *Link) Carry(target func() string) (string, error) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.ctx, func() { _ = port.Close() })
	l.running.Go(func() {
		for near, err := port.Accept(); err == nil; near, err = port.Accept() {
			l.running.Go(func() { l.connect(near, target()) })
		}
	})
	return "http://" + port.Addr().String(), nil
}

// Cut makes the link silent, as a broken cable is: nothing arrives, and nobody is told.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended == nil {
		l.mended = make(chan struct{})
	}
}

// Mend ends a cut. Connections that are still open deliver what they were holding.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mended != nil {
		close(l.mended)
		l.mended = nil
	}
}

// IsCut reports whether the link is cut.
func (l *Link) IsCut() bool { return l.whenMended() != nil }

func (l *Link) whenMended() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mended
}

// Close ends every port and connection.
func (l *Link) Close() {
	l.close()
	l.running.Wait()
}

func (l *Link) connect(near net.Conn, target string) {
	defer near.Close()
	ctx, hangUp := context.WithCancel(l.ctx)
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	l.running.Go(func() { l.pipe(ctx, hangUp, near, far) })
	l.running.Go(func() { l.pipe(ctx, hangUp, far, near) })
	<-ctx.Done()
}

type chunk struct {
	data []byte
	due  time.Time
}

// pipe hangs up once all that was sent has arrived, or at once if the sender gives up during a cut.
func (l *Link) pipe(ctx context.Context, hangUp func(), from, to net.Conn) {
	defer hangUp()
	chunks := make(chan chunk, maxChunks)
	l.running.Go(func() {
		defer close(chunks)
		for buffer := make([]byte, 32<<10); ctx.Err() == nil; {
			n, err := from.Read(buffer)
			select {
			case chunks <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(l.oneWay)}:
			case <-ctx.Done():
			}
			if err != nil {
				if l.IsCut() {
					hangUp()
				}
				return
			}
		}
	})
	for c := range chunks {
		async.Sleep(ctx, time.Until(c.due))
		if mended := l.whenMended(); mended != nil {
			select {
			case <-mended:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(c.data); err != nil {
			return
		}
	}
}
