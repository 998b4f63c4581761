package node

import (
	"fmt"
	"net"
	"slices"
)

// checkLoopback keeps a node with no secret off the network, where anyone could
// call it or join it. The addresses are known to be host:port.
func checkLoopback(config Config) error {
	if config.Secret != nil {
		return nil
	}
	type use struct{ flag, address, host string }
	at := func(flag, address string) use {
		host, _, _ := net.SplitHostPort(address)
		return use{flag, address, host}
	}
	uses := []use{at("--http", config.HTTP), at("--rpc", config.RPC), at("--gossip", config.Gossip)}
	if config.Advertise != "" {
		uses = append(uses, use{"--advertise", config.Advertise, config.Advertise})
	}
	for _, address := range config.Join {
		uses = append(uses, at("--join", address))
	}
	for _, u := range uses {
		if beyondLoopback(u.host) {
			return fmt.Errorf("%s %s is not a loopback address, and a node with no secret stays on loopback: "+
				"use 127.0.0.1, or run `hailring secret --out FILE` and give every node --secret-file FILE", u.flag, u.address)
		}
	}
	return nil
}

func beyondLoopback(host string) bool {
	if host == "" { // every interface
		return true
	}
	ips, _ := net.LookupIP(host) // a name with no address can be neither bound nor dialled
	return slices.ContainsFunc(ips, func(ip net.IP) bool { return !ip.IsLoopback() })
}
