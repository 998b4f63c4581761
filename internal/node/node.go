// Package node wires one Hailring node together, and starts and stops its parts
// in order.
package node

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/lineage"
	"github.com/hailring/hailring/internal/cluster/placement"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/edge/listener"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/ops/metrics"
	"github.com/hailring/hailring/internal/service/events/sink"
	"github.com/hailring/hailring/internal/service/events/webhook"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/hailring/hailring/membership"
	"github.com/hailring/hailring/rpc"
	"golang.org/x/sync/errgroup"
)

const drainTimeout = 3 * time.Second

// Config is what the serve command was told.
type Config struct {
	DataDir string
	// HTTP, RPC and Gossip are host:port addresses to listen on.
	HTTP, RPC, Gossip string
	// Advertise is the host at which other nodes reach this one, if not the one it listens on.
	Advertise string
	Join      []string
	Zone      string
	Dev       bool
	// NATS lists the servers that get events and positions, if any.
	NATS    string
	Version string
	Log     *slog.Logger
	// StripeKey turns card payments on. An empty StripeURL is Stripe's own.
	StripeKey, StripeURL string
	// StripePoll is how often Stripe's events are read. Zero is payment.DefaultPoll.
	StripePoll time.Duration
	// Secret secures gossip, calls between nodes and the API. Without one the node stays on loopback.
	Secret *auth.Secret
	// TLSCert and TLSKey name the PEM files with which the API is served over HTTPS.
	TLSCert, TLSKey string
	// WebhookAllow lists ranges that webhooks may call although they are not public. Dev adds loopback.
	WebhookAllow []string
	// CORSOrigins lists the origins of the web pages that may call the API.
	CORSOrigins []string
	Limits      admission.Limits
	Env         Environment
}

// Node is a node that is listening. Run makes it work.
type Node struct {
	config   Config
	self     membership.Metadata
	store    *store.Store
	http     net.Listener
	gate     *admission.Gate
	monitor  *metrics.Monitor
	peers    *placement.Peers
	stripe   *payment.Stripe          // nil without a key
	services atomic.Pointer[services] // nil until the node belongs to a cluster
	guard    webhook.Guard
	origins  rest.Origins
	stopping atomic.Bool
	closers  []func() // run last first
}

// Open opens the data directory and the three ports.
func Open(config Config) (_ *Node, err error) {
	config.Env = config.Env.withDefaults()
	n := &Node{config: config}
	n.monitor = metrics.New(n.gather)
	defer func() {
		if err != nil {
			n.close()
		}
	}()
	if config.Limits.Connections, err = listener.Limit(config.Limits.Connections); err != nil {
		return nil, err
	}
	n.gate = admission.New(config.Limits)
	if err := checkAddresses(config); err != nil {
		return nil, err
	}
	if err := checkLoopback(config); err != nil {
		return nil, err
	}
	https, err := listener.HTTPS(config.TLSCert, config.TLSKey, config.Log)
	if err != nil {
		return nil, err
	}
	if n.stripe, err = payment.NewStripe(config.StripeKey, config.StripeURL, config.Env.Dial); err != nil {
		return nil, err
	}
	if n.guard, err = webhookGuard(config); err != nil {
		return nil, err
	}
	if n.origins, err = rest.ParseOrigins(config.CORSOrigins); err != nil {
		return nil, err
	}
	if config.NATS != "" {
		if err := sink.CheckURL(config.NATS); err != nil {
			return nil, err
		}
	}
	if n.store, err = store.Open(store.Config{Dir: config.DataDir, Newest: uint8(dispatch.Newest), FS: config.Env.FS, Fatal: config.Env.Fatal}); err != nil {
		return nil, err
	}
	n.onClose(func() { _ = n.store.Close() }) // all that was acknowledged is synced
	self, err := nextBoot(n.store)
	if err != nil {
		return nil, err
	}
	n.self = membership.Metadata{ID: self.ID, Boot: self.Boot, Zone: config.Zone, Newest: uint8(dispatch.Newest)}

	socket, address, err := n.listen("--http", config.HTTP)
	if err != nil {
		return nil, err
	}
	n.self.HTTP = address
	n.http = listener.New(socket, https, config.Limits.Connections, config.Log)
	if err := n.openPeers(); err != nil {
		return nil, err
	}
	if config.Dev {
		err = n.peers.FoundAlone(config.Env.DevPartitions)
	}
	return n, err
}

func (n *Node) openPeers() error {
	witness, err := lineage.Open(n.store, n.config.DataDir, n.self.ID)
	if err != nil {
		return err
	}
	socket, address, err := n.listen("--rpc", n.config.RPC)
	if err != nil {
		return err
	}
	n.self.RPC = address
	peerTLS, err := n.config.Secret.PeerTLS()
	if err != nil {
		return err
	}
	versions := rpc.Versions{Reached: n.store.Format, Newest: n.self.Newest, Record: n.store.RaiseFormat}
	transport, err := rpc.New(rpc.Config{Node: n.self.ID, Listener: socket, Address: address, Dial: n.config.Env.Dial, TLS: peerTLS, Versions: versions})
	if err != nil {
		return err
	}
	n.onClose(transport.Close)
	witness.Serve(transport)
	cache, err := catalog.OpenCache(n.self.ID, n.store, transport)
	if err != nil {
		return err
	}
	if view := cache.View(); view != nil {
		if self, _ := view.Node(n.self.ID); self.State == catalog.Removed {
			return placement.ErrRemoved
		}
		n.self.Cluster, n.self.Version = view.Cluster, view.Version
	}
	ip, err := advertisedIP(n.config.Gossip, n.config.Advertise)
	if err != nil {
		return err
	}
	gossip, err := membership.Start(membership.Config{
		Self: n.self, Bind: n.config.Gossip, AdvertiseIP: ip, Keys: n.config.Secret.GossipKeys(), Needed: transport.Version, Log: n.config.Log,
		Transport: n.config.Env.Gossip,
	})
	if err != nil {
		return err
	}
	n.onClose(gossip.Close)
	n.peers = &placement.Peers{Self: n.self.ID, Join: n.config.Join, Gossip: gossip, Transport: transport, Cache: cache, Witness: witness, Log: n.config.Log}
	return nil
}

// URL is where the node serves the API.
func (n *Node) URL() string {
	if n.config.TLSCert != "" {
		return "https://" + n.self.HTTP
	}
	return "http://" + n.self.HTTP
}

// GossipAddress is what other nodes name in --join.
func (n *Node) GossipAddress() string { return n.peers.Entry().Gossip }

// Run serves until ctx ends, then hands over its leaderships and stops. It also
// stops when the node is decommissioned, or with an error when it cannot go on.
func (n *Node) Run(ctx context.Context) error {
	defer n.close()
	n.config.Log.Info("listening", "node", n.self.ID, "http", n.self.HTTP, "rpc", n.self.RPC, "gossip", n.GossipAddress())
	if n.peers.Cache.View() == nil {
		n.config.Log.Info("waiting to join a cluster; to found one, run: hailring init --url " + n.URL())
	}

	// The parts outlive ctx, since handing over needs them.
	partsCtx, stopParts := context.WithCancel(context.WithoutCancel(ctx))
	defer stopParts()
	parts, partsCtx := errgroup.WithContext(partsCtx)
	parts.Go(func() error { return n.peers.Run(partsCtx) })
	parts.Go(func() error { return n.runServices(partsCtx) })
	stopHTTP := n.serveHTTP(parts)

	select {
	case <-ctx.Done():
	case <-partsCtx.Done():
	}
	n.stopping.Store(true)
	if s := n.services.Load(); s != nil {
		drainCtx, cancel := context.WithTimeout(partsCtx, drainTimeout)
		s.placer.Drain(drainCtx)
		cancel()
	}
	stopHTTP()
	if s := n.services.Load(); s != nil {
		s.trails.Ship(partsCtx)
	}
	stopParts()
	err := parts.Wait()
	if errors.Is(err, placement.ErrRemoved) {
		n.config.Log.Info(err.Error())
		return nil
	}
	return err
}

func (n *Node) onClose(f func()) { n.closers = append(n.closers, f) }

func (n *Node) close() {
	for i := len(n.closers) - 1; i >= 0; i-- {
		n.closers[i]()
	}
}
