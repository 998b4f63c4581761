// Package listener is the API's port: HTTPS, the limit on connections, and how
// long idle ones are kept.
package listener

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/rawconn"
)

const (
	// maxRefusing connections at a time are told why they are refused. More are only closed.
	maxRefusing   = 32
	refusalTime   = time.Second
	warnFullEvery = time.Minute
)

// Limit is how many connections may be open, of those asked for, where 0 is any
// number. It leaves a quarter of the process's files to the store and the other
// nodes, since a store that cannot open a file stops the node.
func Limit(asked int) (int, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return 0, fmt.Errorf("read the limit on open files: %w", err)
	}
	limit := int(min(files.Cur/4*3, math.MaxInt32))
	if asked > 0 {
		limit = min(limit, asked)
	}
	return limit, nil
}

// apiListener accepts the API's connections up to a limit, and refuses the rest at once.
type apiListener struct {
	net.Listener
	https    *tls.Config // nil for plain HTTP
	limit    int64
	log      *slog.Logger
	open     openConns
	refusing chan struct{}
	warnedAt time.Time
}

// New wraps a socket. With a nil https it speaks plain HTTP.
func New(listener net.Listener, https *tls.Config, limit int, log *slog.Logger) net.Listener {
	return &apiListener{
		Listener: listener, https: https, limit: int64(limit), log: log,
		open: openConns{conns: map[*openConn]struct{}{}}, refusing: make(chan struct{}, maxRefusing),
	}
}

// Accept is for one goroutine at a time.
func (l *apiListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if counted := l.open.add(rawconn.Wrap(conn).(tcpConn), l.limit, time.Now()); counted != nil {
			return l.secured(counted), nil
		}
		if time.Since(l.warnedAt) >= warnFullEvery {
			l.warnedAt = time.Now()
			l.log.Warn("refusing connections; raise --max-connections and the limit on open files, or add nodes", "open", l.limit)
		}
		select {
		case l.refusing <- struct{}{}:
			go func() {
				l.refuse(l.secured(conn))
				<-l.refusing
			}()
		default:
			_ = conn.Close()
		}
	}
}

func (l *apiListener) secured(conn net.Conn) net.Conn {
	if l.https == nil {
		return conn
	}
	return tls.Server(conn, l.https)
}

// refuse reads before and after its reply. A client takes one that comes before
// its request for a broken connection, and so too a close while it is sending.
func (l *apiListener) refuse(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(refusalTime))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return
	}
	const status = http.StatusServiceUnavailable
	body, _ := json.Marshal(client.Problem{ // plain text always encodes
		Title: http.StatusText(status), Status: status, Code: "too_many_connections",
		Detail: fmt.Sprintf("this node has %d connections open, which is its limit; use another node, or try again later", l.limit),
	})
	reply := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {"application/problem+json"}, "Retry-After": {"1"}},
		ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	if reply.Write(conn) == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}
