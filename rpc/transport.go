// Package rpc carries calls between nodes over TChannel. It knows nodes by id,
// and nothing of partitions or leaders.
//
// A TChannel call costs as much CPU as dozens of position updates, so requests
// are not sent one by one. Each peer has one queue, one connection and one long
// streaming call per [Lane], and whatever has gathered while the last batch was in
// flight leaves in the next. A handler that has to wait answers through the queue
// that runs the other way, so it delays nothing that travelled with it.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/temporalio/tchannel-go"
)

// Lane is a class of traffic with its own queue and connection to each peer.
type Lane uint8

// The lanes. Raft's connection is always kept open, and decides whether a peer
// counts as reachable.
const (
	Raft Lane = iota
	Control
	Positions
	Bulk
	laneCount
)

// Method names a kind of call.
type Method struct {
	Name string
	Lane Lane
	// Inline promises that the handler never blocks. It then runs without a
	// goroutine of its own, in the order sent, and its reply needs no second batch.
	Inline bool
	// Pace, unless zero, lets a call on a busy lane wait to be batched with others.
	// The node then sends about one such batch per Pace, over all its peers together,
	// so that a larger cluster makes larger batches and not more of them.
	Pace time.Duration
}

// Handler serves a request from the node with the given id. It may keep request.
// The caller sees an error as text only.
type Handler func(ctx context.Context, from string, request []byte) (reply []byte, err error)

// ErrUnreachable is wrapped by the error of a call that got no answer from the
// peer. The peer may have served it all the same.
var ErrUnreachable = errors.New("unreachable")

// Config describes this end of the transport.
type Config struct {
	// Node is this node's id.
	Node string
	// Listener accepts peers' connections. The transport closes it.
	Listener net.Listener
	// Address is where peers reach Listener.
	Address string
	// Dial, if set, replaces TCP for connecting to peers.
	Dial dialer.Func
	// TLS, if set, secures every connection, dialled or accepted.
	TLS      *tls.Config
	Versions Versions
}

// Transport is one node's end of all calls. It is safe for concurrent use.
type Transport struct {
	config  Config
	server  *tchannel.Channel
	ctx     context.Context
	cancel  context.CancelFunc
	cluster atomic.Pointer[string]
	onGone  atomic.Pointer[func(node string)]
	serving chan struct{} // a slot for each waiting handler
	workers async.Workers
	version atomic.Uint32
	raising sync.Mutex

	// The maps are replaced, never changed, so that calls take no lock.
	peers    atomic.Pointer[map[string]*peer]
	handlers atomic.Pointer[map[string]registration]

	mu      sync.Mutex // orders writers of the maps, and additions to running against Close
	running sync.WaitGroup
}

type registration struct {
	inline bool
	serve  Handler
}

const (
	serviceName = "hailring"
	maxServing  = 1 << 15
)

// New starts serving on the listener.
func New(config Config) (*Transport, error) {
	t := &Transport{config: config, serving: make(chan struct{}, maxServing), workers: async.NewWorkers()}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.cluster.Store(new(""))
	t.version.Store(uint32(max(firstVersion, config.Versions.Reached)))
	t.peers.Store(&map[string]*peer{})
	t.handlers.Store(&map[string]registration{})

	var err error
	t.server, err = tchannel.NewChannel(serviceName, &tchannel.ChannelOptions{Handler: tchannel.HandlerFunc(t.serveStream)})
	if err == nil {
		err = t.server.Serve(guardedListener{Listener: config.Listener, transport: t})
	}
	if err != nil {
		t.cancel()
		return nil, fmt.Errorf("serve TChannel: %w", err)
	}
	return t, nil
}

// SetCluster names the cluster that this node belongs to. Calls between nodes
// of two different clusters are refused.
func (t *Transport) SetCluster(id string) { t.cluster.Store(&id) }

// OnGone sets a function to call, without blocking, when a peer's connection
// breaks in a way that suggests its process has ended. It is only a hint.
func (t *Transport) OnGone(notify func(node string)) { t.onGone.Store(&notify) }

// Handle serves a method from now on.
func (t *Transport) Handle(m Method, serve Handler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	handlers := maps.Clone(*t.handlers.Load())
	handlers[m.Name] = registration{inline: m.Inline, serve: serve}
	t.handlers.Store(&handlers)
}

// SetPeer says where a node listens, and keeps a connection to it from then on.
func (t *Transport) SetPeer(node, address string) { t.setPeer(node, address) }

func (t *Transport) setPeer(node, address string) *peer {
	if p := t.peer(node); p != nil {
		p.moveTo(address)
		return p
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peer(node); p != nil || t.ctx.Err() != nil {
		return p
	}
	p := newPeer(t, node, address)
	for _, l := range p.links {
		t.running.Go(l.run)
	}
	peers := maps.Clone(*t.peers.Load())
	peers[node] = p
	t.peers.Store(&peers)
	return p
}

// RemovePeer closes the connections to a node that has left for good.
func (t *Transport) RemovePeer(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peer(node); p != nil {
		p.cancel()
		peers := maps.Clone(*t.peers.Load())
		delete(peers, node)
		t.peers.Store(&peers)
	}
}

func (t *Transport) peer(node string) *peer { return (*t.peers.Load())[node] }

// Reachable reports whether calls to the node are worth trying.
func (t *Transport) Reachable(node string) bool {
	p := t.peer(node)
	return p != nil && p.failure.Load() == nil
}

// Call sends a request and waits for its reply, or for ctx to end. It fails at
// once if the peer is known to be down or its queue is full, and never retries.
// It does not keep request.
func (t *Transport) Call(ctx context.Context, node string, m Method, request []byte) ([]byte, error) {
	p := t.peer(node)
	if p == nil {
		return nil, fmt.Errorf("node %s is %w: its address is not known", node, ErrUnreachable)
	}
	return p.links[m.Lane].call(ctx, m, request)
}

// Send queues a message that needs no reply, and reports whether it could. The
// message may still be lost.
func (t *Transport) Send(node string, m Method, message []byte) bool {
	p := t.peer(node)
	return p != nil && p.links[m.Lane].enqueue(frame{kind: oneWayFrame, method: m.Name, payload: message, pace: m.Pace}, nil) == nil
}

// Close drops every connection and waits for running handlers.
func (t *Transport) Close() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.server.Close()
	t.running.Wait()
}

// enter counts the caller as running, unless the transport is closed.
func (t *Transport) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Add(1)
	return true
}
