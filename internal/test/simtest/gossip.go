package simtest

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

// gossipSocket is a host's memberlist.Transport: UDP and TCP on one port.
type gossipSocket struct {
	*listener
	packets chan *memberlist.Packet
}

func (h *host) openGossip(at netip.AddrPort) *gossipSocket {
	g := &gossipSocket{listener: h.open(at), packets: make(chan *memberlist.Packet, backlog)}
	h.change(func() { h.gossip = g })
	return g
}

func (g *gossipSocket) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return g.address.Addr().AsSlice(), int(g.address.Port()), nil
}

func (g *gossipSocket) WriteTo(packet []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return time.Time{}, err
	}
	h, r := g.host, route{g.host.ip, to.Addr()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ended && !h.frozen && !h.cuts[r] && !h.unlucky(r, lossOdds) {
		packet = bytes.Clone(packet)
		time.AfterFunc(h.latency(r), func() { g.deliver(packet, to.Addr()) })
	}
	return time.Now(), nil
}

func (g *gossipSocket) deliver(packet []byte, to netip.Addr) {
	g.host.mu.Lock()
	defer g.host.mu.Unlock()
	if h := g.host.hosts[to]; h != nil && !h.ended && !h.frozen && h.gossip != nil && len(h.gossip.packets) < backlog {
		h.gossip.packets <- &memberlist.Packet{Buf: packet, From: net.UDPAddrFromAddrPort(g.address), Timestamp: time.Now()}
	}
}

func (g *gossipSocket) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return g.host.dial(ctx, "tcp", address)
}

func (g *gossipSocket) PacketCh() <-chan *memberlist.Packet { return g.packets }
func (g *gossipSocket) StreamCh() <-chan net.Conn           { return g.accepted }
func (g *gossipSocket) Shutdown() error                     { return g.Close() }
