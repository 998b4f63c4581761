// Package membership says which nodes are alive, by SWIM gossip. What it says
// is a hint for routing and for changing the roster; it never decides who may
// write.
package membership

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hashicorp/memberlist"
)

// Metadata is the metadata that a node gossips about itself.
type Metadata struct {
	ID string `cbor:"1,keyasint"`
	// Boot counts the node's starts. It is part of the gossip name, so that a node can
	// return at a new address without a name conflict.
	Boot uint64 `cbor:"2,keyasint"`
	RPC  string `cbor:"3,keyasint"`
	HTTP string `cbor:"4,keyasint"`
	Zone string `cbor:"5,keyasint"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string `cbor:"6,keyasint"`
	// Version is that of the newest roster and settings that the node holds.
	Version uint64 `cbor:"7,keyasint"`
	// Newest is the highest cluster version that the node's build supports. Zero means 1.
	Newest uint8 `cbor:"8,keyasint,omitempty"`
}

// Member is a node as gossip last saw it.
type Member struct {
	Metadata
	Gossip string
	Alive  bool
}

// Config describes this node's part in the gossip.
type Config struct {
	Self Metadata
	// Bind is the host:port to listen on, over TCP and UDP.
	Bind string
	// AdvertiseIP is where peers reach that port.
	AdvertiseIP net.IP
	// Keys, if any, are AES keys. The first encrypts, any decrypts, and all other gossip is dropped.
	Keys [][]byte
	// Needed, unless nil, gives the version that a member must support.
	Needed func() uint8
	// Transport, if set, replaces the sockets at Bind.
	Transport memberlist.Transport
	Log       *slog.Logger
}

// Gossip is one node's view of the others. It is safe for concurrent use.
type Gossip struct {
	list    *memberlist.Memberlist
	log     *slog.Logger
	needed  func() uint8
	changed chan struct{}
	once    sync.Once

	mu       sync.Mutex // taken under memberlist's lock, so never call memberlist with it
	self     Metadata
	members  map[string]Member  // by id: the latest start that is alive, if any is
	starts   map[string]Member  // by gossip name: those that are alive
	refusals map[string]refusal // by gossip address
	dialling map[string]bool
}

const (
	broadcastWait = 500 * time.Millisecond
	// refusalMemory is how long a refused node is reported after its last attempt.
	refusalMemory = 30 * time.Second
)

// Start listens for gossip. The node is alone until Join or Seek finds others.
func Start(config Config) (*Gossip, error) {
	bind, err := net.ResolveTCPAddr("tcp", config.Bind)
	if err != nil {
		return nil, fmt.Errorf("gossip address: %w", err)
	}
	// Leave room for the cluster id and the version, which grow the meta later.
	if size := len(wire.Marshal(config.Self)); size > memberlist.MetaMaxSize-128 {
		return nil, fmt.Errorf("the node's addresses and zone take %d bytes, too many to gossip: shorten them", size)
	}
	g := &Gossip{
		log:      config.Log,
		needed:   config.Needed,
		changed:  make(chan struct{}, 1),
		self:     config.Self,
		members:  map[string]Member{},
		starts:   map[string]Member{},
		refusals: map[string]refusal{},
		dialling: map[string]bool{},
	}
	c := memberlist.DefaultLANConfig()
	c.Name = config.Self.ID + "." + strconv.FormatUint(config.Self.Boot, 10)
	if bind.IP != nil {
		c.BindAddr = bind.IP.String()
	}
	c.BindPort = bind.Port
	c.AdvertiseAddr, c.AdvertisePort = config.AdvertiseIP.String(), bind.Port
	c.TCPTimeout = 2 * time.Second
	c.LogOutput = io.Discard // every change that matters is logged here, once
	if len(config.Keys) > 0 {
		if c.Keyring, err = memberlist.NewKeyring(config.Keys, config.Keys[0]); err != nil {
			return nil, fmt.Errorf("gossip keys: %w", err)
		}
	}
	c.Transport = config.Transport
	if c.Transport == nil && bind.IP != nil && bind.Port != 0 { // only memberlist's own set-up finds a free port
		if c.Transport, err = listen(bind); err != nil {
			return nil, fmt.Errorf("gossip on %s: %w", config.Bind, err)
		}
	}
	d := delegate{g}
	c.Delegate, c.Events, c.Alive, c.Merge = d, d, d, d
	if g.list, err = memberlist.Create(c); err != nil {
		return nil, fmt.Errorf("gossip on %s: %w", config.Bind, err)
	}
	return g, nil
}

// Join exchanges views with the node at a gossip address.
func (g *Gossip) Join(address string) error {
	if _, err := g.list.Join([]string{address}); err != nil {
		return g.explainJoin(address, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.refusals, address)
	return nil
}

// Seek joins, in the background, each address at which no live member is known.
// Call it every few seconds: memberlist forgets the dead, so without it a long
// network partition would never heal.
func (g *Gossip) Seek(addresses []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, address := range addresses {
		if g.dialling[address] {
			continue
		}
		g.dialling[address] = true
		go func() {
			if !g.Knows(address) {
				_ = g.Join(address) // the next call tries again
			}
			g.mu.Lock()
			defer g.mu.Unlock()
			delete(g.dialling, address)
		}()
	}
}

// Knows reports whether a live member gossips at the address, which may hold a host name.
func (g *Gossip) Knows(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	ips, _ := net.DefaultResolver.LookupHost(context.Background(), host) // no IP, no member
	return slices.ContainsFunc(g.Members(), func(m Member) bool {
		return m.Alive && slices.ContainsFunc(ips, func(ip string) bool { return m.Gossip == net.JoinHostPort(ip, port) })
	})
}

// Members lists, by id, every node seen since the start: this one and the dead
// too, but none from another cluster.
func (g *Gossip) Members() []Member {
	g.mu.Lock()
	defer g.mu.Unlock()
	members := slices.DeleteFunc(slices.Collect(maps.Values(g.members)), func(m Member) bool { return g.foreign(m.Metadata) })
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// Changed receives a value after Members has changed. It is for one reader.
func (g *Gossip) Changed() <-chan struct{} { return g.changed }

// Announce tells the others this node's cluster and version.
func (g *Gossip) Announce(cluster string, version uint64) {
	g.mu.Lock()
	same := g.self.Cluster == cluster && g.self.Version == version
	g.self.Cluster, g.self.Version = cluster, version
	g.mu.Unlock()
	if !same {
		_ = g.list.UpdateNode(time.Nanosecond) // the broadcast goes on after the wait ends
	}
}

// Close broadcasts a leave, so that the others need not detect a failure, and stops.
func (g *Gossip) Close() {
	g.once.Do(func() {
		_ = g.list.Leave(broadcastWait) // if it is lost, this looks like a crash, which is safe
		_ = g.list.Shutdown()
	})
}
