package regions

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/hailring/hailring/internal/base/async"
)

const (
	// idleTimeout is below that of the API's port, so this end closes first.
	idleTimeout = 30 * time.Second
	maxIdle     = 1024
)

// sharedAddresses are those of RFC 6598, which overlay networks use.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// checkPlain keeps tokens and people's data from crossing the internet unencrypted.
func checkPlain(ip netip.Addr) error {
	if ip = ip.Unmap(); ip.IsLoopback() || ip.IsPrivate() || sharedAddresses.Contains(ip) {
		return nil
	}
	return fmt.Errorf("%s is a public address, so its URL must begin with https://", ip)
}

func newTransport() *http.Transport {
	plain := &net.Dialer{Timeout: probeTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		to, _ := netip.ParseAddrPort(address) // the dialer has resolved it
		return checkPlain(to.Addr())
	}}
	secure := &tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * probeTimeout}}
	return &http.Transport{
		DialContext: plain.DialContext, DialTLSContext: secure.DialContext,
		MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, DisableCompression: true,
	}
}

// Transport sends requests to a node of a region. Of a request's URL it uses the path and
// the query. A request needs a GetBody if it has a body, and a context that will end.
func (s *Service) Transport(region string) http.RoundTripper { return regionTransport{s, region} }

type regionTransport struct {
	*Service
	region string
}

// RoundTrip tries the next node if the request is safe to repeat, or was not sent.
func (t regionTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	l := t.federation().link(t.region)
	if l == nil {
		return nil, Unreachable(t.region, fmt.Sprintf("this cluster has not been told of it: PUT /v1/regions/%s", t.region))
	}
	for tried := []*endpoint(nil); ; {
		e, answering, err := l.pick(r.Context(), tried)
		if err != nil {
			return nil, err
		}
		reply, err := t.send(r, e.url, answering.Done())
		if err == nil {
			return reply, nil
		}
		async.Signal(e.again)
		failure, _ := errors.AsType[*net.OpError](err)
		if unsent := failure != nil && failure.Op == "dial"; !unsent && r.Method != http.MethodGet && !strings.HasPrefix(r.URL.Path, PeerPath) {
			return nil, Unreachable(t.region, "its answer was lost, so the request may have taken effect; "+
				"send a new trip, tip, refund, adjustment or payment retry again only with the Idempotency-Key that it had")
		}
		if tried = append(tried, e); r.Context().Err() != nil {
			return nil, Unreachable(t.region, tooSlow)
		}
	}
}

// send gives up on the request, its reply included, when the node falls silent.
func (t regionTransport) send(r *http.Request, node *url.URL, silent <-chan struct{}) (_ *http.Response, err error) {
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		select {
		case <-silent:
		case <-ctx.Done():
		}
	}()
	out := r.Clone(ctx)
	out.Host, out.URL.Scheme, out.URL.Host = "", node.Scheme, node.Host
	if r.GetBody != nil {
		if out.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	reply, err := t.transport.RoundTrip(out)
	if err == nil && reply.StatusCode == http.StatusSwitchingProtocols { // the connection has left the transport's care
		conn := reply.Body
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return reply, err
}
