// Package dialer chooses the source address of a node's connections to its peers.
package dialer

import (
	"context"
	"net"
	"net/netip"
)

// Func opens a connection, as net.Dialer's DialContext does.
type Func = func(ctx context.Context, network, address string) (net.Conn, error)

// From returns the dialer that a node listening on own uses to reach a peer.
// Both are ip:port. Linux sends from 127.0.0.1 to all of 127.0.0.0/8, so a
// firewall could not tell apart the nodes on one machine; there the source is
// own's address. Anywhere else the routing table knows best.
func From(own, peer string) *net.Dialer {
	from, _ := netip.ParseAddrPort(own) // a host name parses to no address
	to, _ := netip.ParseAddrPort(peer)
	if !isLoopback4(from.Addr()) || !isLoopback4(to.Addr()) {
		return &net.Dialer{}
	}
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: from.Addr().AsSlice()}}
}

func isLoopback4(ip netip.Addr) bool { return ip.Is4() && ip.IsLoopback() }
