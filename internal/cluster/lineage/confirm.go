package lineage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
)

// An inline reply returns on the caller's connection, so it reaches a second copy and not the first.
var confirmMethod = rpc.Method{Name: "lineage.confirm", Lane: rpc.Control, Inline: true}

const (
	// confirmWait is how long a starting node keeps trying the peers that have not answered.
	confirmWait  = 2 * time.Second
	confirmPause = 20 * time.Millisecond
	// A node sends a stamp every second. One that was heard within runningWithin is taken
	// to be running, and another start in its name gives up after runningWait.
	runningWithin = 1500 * time.Millisecond
	runningWait   = 4 * time.Second
)

// Network reaches other nodes; rpc.Transport is the real one.
type Network interface {
	Handle(m rpc.Method, serve rpc.Handler)
	Call(ctx context.Context, node string, m rpc.Method, request []byte) ([]byte, error)
}

// Refusal is a start of another node that this one has turned away.
type Refusal struct {
	Node    string `cbor:"1,keyasint"`
	Address string `cbor:"2,keyasint"`
	At      int64  `cbor:"3,keyasint"` // Unix milliseconds
}

type claim struct {
	History history `cbor:"1,keyasint"`
	Address string  `cbor:"2,keyasint"`
	// LastTry means that the caller exits if it is told that the node is running.
	LastTry bool `cbor:"3,keyasint"`
}

type verdict struct {
	Refused   bool               `cbor:"1,keyasint"`
	Histories map[string]history `cbor:"2,keyasint"`
	// Running means that an earlier start of the node is still heard. It may have just
	// died, or the caller may be a copy that is so fresh that it lacks nothing.
	Running bool `cbor:"3,keyasint"`
}

// Serve answers the nodes that start from now on.
func (w *Witness) Serve(network Network) { network.Handle(confirmMethod, w.serveClaim) }

// serveClaim records a start that it accepts, so that it refuses a second copy's at once.
func (w *Witness) serveClaim(_ context.Context, from string, request []byte) ([]byte, error) {
	c, err := wire.Unmarshal[claim](request)
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var v verdict
	switch known := w.histories[from]; {
	case !c.History.includes(known):
		v.Refused = true
		w.set(from, forkedOr(known, c.History))
	case c.History.lastRun() != known.lastRun() && time.Since(w.heard[from].heardAt) < runningWithin:
		v.Running = true
	default:
		w.set(from, c.History)
		v.Histories = w.histories
	}
	if v.Refused || v.Running && c.LastTry {
		w.refused[from] = Refusal{Node: from, Address: c.Address, At: time.Now().UnixMilli()}
	}
	return wire.Marshal(v), nil
}

// forkedOr keeps the known history, unless the refused one has also been written to.
func forkedOr(known, refused history) history {
	if merged := merge(known, refused); merged.Forked {
		return merged
	}
	return known
}

// Confirm asks the other nodes whether this directory is the latest, before the node
// votes or serves. It asks in order of id, so that of two copies started together one
// wins. A node that does not answer in time is passed over.
func (w *Witness) Confirm(ctx context.Context, network Network, address string, nodes []string) error {
	w.mu.Lock()
	request := claim{History: w.histories[w.self], Address: address}
	w.mu.Unlock()
	nodes = slices.DeleteFunc(slices.Sorted(slices.Values(nodes)), func(node string) bool { return node == w.self })

	for deadline := time.Now().Add(confirmWait); ; {
		var silent []string
		for _, node := range nodes {
			v, err := ask(ctx, network, node, request)
			if err != nil {
				silent = append(silent, node)
			} else if err := w.accept(node, v); err != nil {
				return err
			}
		}
		if nodes = silent; len(nodes) == 0 || time.Now().After(deadline) || !async.Sleep(ctx, confirmPause) {
			return nil
		}
	}
}

// ask repeats the claim while the node still hears an earlier start.
func ask(ctx context.Context, network Network, node string, c claim) (verdict, error) {
	for began := time.Now(); ; c.LastTry = time.Since(began) > runningWait {
		v, err := askOnce(ctx, network, node, c)
		if err != nil || !v.Running || c.LastTry {
			return v, err
		}
		if !async.Sleep(ctx, confirmPause) {
			return v, ctx.Err()
		}
	}
}

func askOnce(ctx context.Context, network Network, node string, c claim) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	reply, err := network.Call(ctx, node, confirmMethod, wire.Marshal(c))
	if err != nil {
		return verdict{}, err
	}
	return wire.Unmarshal[verdict](reply)
}

func (w *Witness) accept(from string, v verdict) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if v.Refused {
		return w.refuse(from)
	}
	if v.Running {
		return fmt.Errorf("data directory %s %w: node %s hears node %s running elsewhere. Start new nodes on empty directories", w.dir, ErrOldCopy, from, w.self)
	}
	return w.learn(from, v.Histories)
}

// Refusals lists the last refused start of each node.
func (w *Witness) Refusals() []Refusal {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.refused))
}
