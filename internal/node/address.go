package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/go-sockaddr"
)

func checkAddresses(config Config) error {
	for flag, addresses := range map[string][]string{
		"--http": {config.HTTP}, "--rpc": {config.RPC}, "--gossip": {config.Gossip}, "--join": config.Join,
	} {
		for _, address := range addresses {
			_, port, err := net.SplitHostPort(address)
			if err == nil {
				_, err = net.LookupPort("tcp", port)
			}
			if err != nil || port == "" {
				return fmt.Errorf("%s takes host:port, such as 127.0.0.1:7946, not %q", flag, address)
			}
		}
	}
	return nil
}

// listen opens a port, and says at which address others reach it.
func (n *Node) listen(flag, address string) (net.Listener, string, error) {
	ip, err := advertisedIP(address, n.config.Advertise)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", flag, err)
	}
	listener, err := n.config.Env.Listen("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", flag, err)
	}
	n.onClose(func() { _ = listener.Close() })
	return listener, (&net.TCPAddr{IP: ip, Port: listener.Addr().(*net.TCPAddr).Port}).String(), nil
}

// advertisedIP is the --advertise host, else the one listened on, else (for
// 0.0.0.0) the machine's private address.
func advertisedIP(listen, advertise string) (net.IP, error) {
	host, _, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, err
	}
	if host = cmp.Or(advertise, host); host == "" || net.ParseIP(host).IsUnspecified() {
		if host, err = sockaddr.GetPrivateIP(); err != nil || host == "" {
			return nil, errors.New("this machine has no private address for other nodes to use: name one with --advertise")
		}
	}
	resolved, err := net.ResolveIPAddr("ip", host)
	if err != nil {
		return nil, err
	}
	return resolved.IP, nil
}
