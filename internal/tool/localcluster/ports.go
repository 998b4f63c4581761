package localcluster

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// These ports lie below those that systems give to outgoing connections, any
// of which could take a node's port while the node is down.
const (
	firstPort = 12_000
	portCount = 20_000
)

// handedOut holds the ports given to nodes that may not be listening just now.
var handedOut sync.Map

// FreePort returns the preferred port if there is one and it is free, or else
// another that is.
func FreePort(preferred int) (int, error) {
	port := preferred
	for range 1000 {
		if port != 0 && isFree(port) {
			if _, taken := handedOut.LoadOrStore(port, true); !taken {
				return port, nil
			}
		}
		port = firstPort + rand.N(portCount)
	}
	return 0, errors.New("found no free port")
}

// isFree tries both protocols, as gossip needs both.
func isFree(port int) bool {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	return udp.Close() == nil
}
