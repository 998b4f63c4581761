// Package localcluster runs real `hailring serve` processes on this machine,
// for the demo and for tests that kill them. On Linux no node outlives the
// process that started it, even if that one is killed.
package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/hailring/hailring/client"
)

// Config describes a cluster.
type Config struct {
	Binary     string // the path of hailring; if empty, Start builds one into Dir
	Dir        string // gets a data directory and a log for each node; the caller removes it
	Nodes      []NodeConfig
	Partitions int    // 0 is the default
	Token      string // an operator's, if the nodes have a secret
}

// NodeConfig describes a node. The zero value is a node on loopback.
type NodeConfig struct {
	Host     string // the address to bind
	HTTPPort int    // is used if it is free, in place of any free port
	Zone     string
	// Prefix goes before the command, as in "ip netns exec NAME". It must exec
	// the command rather than fork it, or signals would miss the node.
	Prefix []string
	Args   []string // further flags for serve
}

// Cluster is a set of node processes. Its methods, unlike a Node's, are not
// safe for concurrent use.
type Cluster struct {
	Nodes  []*Node
	config Config
	join   string
}

// New is a cluster with no nodes yet, for a caller that founds it. The binary and the
// directory must exist.
func New(config Config) *Cluster { return &Cluster{config: config} }

// Start starts the nodes, founds a cluster and waits until it is healthy. If
// it fails, it leaves no process behind.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	if len(config.Nodes) == 0 {
		return nil, errors.New("a cluster needs a node")
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	if config.Binary == "" {
		var err error
		if config.Binary, err = Build(ctx, config.Dir); err != nil {
			return nil, err
		}
	}
	c := New(config)
	for _, nodeConfig := range config.Nodes {
		if _, err := c.Define(nodeConfig); err != nil {
			return nil, err
		}
	}
	if err := c.found(ctx); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) found(ctx context.Context) error {
	for _, node := range c.Nodes {
		if err := node.Start(); err != nil {
			return err
		}
	}
	if err := c.await(ctx, func(client.Cluster) bool { return true }); err != nil {
		return err
	}
	api, err := client.New(client.Config{URLs: c.URLs()[:1], Token: c.config.Token})
	if err != nil {
		return err
	}
	defer api.Close()
	if _, err := api.Init(ctx, client.InitRequest{Partitions: c.config.Partitions}); err != nil {
		return fmt.Errorf("founding the cluster: %w", err)
	}
	return c.AwaitHealthy(ctx)
}

// SetBinary says what the nodes that are added from now on run.
func (c *Cluster) SetBinary(path string) { c.config.Binary = path }

// Add starts one more node, which joins the others.
func (c *Cluster) Add(config NodeConfig) (*Node, error) {
	node, err := c.Define(config)
	if err != nil {
		return nil, err
	}
	return node, node.Start()
}

// Move gives a stopped node new addresses, on the given host, for its next
// start. Nothing else may use the node meanwhile.
func (c *Cluster) Move(node *Node, host string) error {
	node.config.Host, node.config.HTTPPort = host, 0
	if err := assignAddresses(node); err != nil {
		return err
	}
	c.joinAll()
	return nil
}

// joinAll makes later starts name every node's present address in --join.
func (c *Cluster) joinAll() {
	var gossip []string
	for _, node := range c.Nodes {
		gossip = append(gossip, node.Gossip)
	}
	c.join = strings.Join(gossip, ",")
}

// Define adds a node, and does not start it.
func (c *Cluster) Define(config NodeConfig) (*Node, error) {
	name := filepath.Join(c.config.Dir, fmt.Sprintf("node%d", len(c.Nodes)+1))
	node := &Node{DataDir: name, LogPath: name + ".log", Binary: c.config.Binary, config: config, cluster: c}
	if err := assignAddresses(node); err != nil {
		return nil, err
	}
	c.Nodes = append(c.Nodes, node)
	c.joinAll()
	return node, nil
}

func assignAddresses(node *Node) error {
	var addresses [3]string
	for i, preferred := range []int{node.config.HTTPPort, 0, 0} {
		port, err := FreePort(preferred)
		if err != nil {
			return err
		}
		addresses[i] = net.JoinHostPort(cmp.Or(node.config.Host, "127.0.0.1"), strconv.Itoa(port))
	}
	node.HTTP, node.RPC, node.Gossip = addresses[0], addresses[1], addresses[2]
	return nil
}

// URLs lists every node's URL, whether it is running or not.
func (c *Cluster) URLs() []string {
	urls := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		urls[i] = node.URL()
	}
	return urls
}

// Stop shuts every node down, and returns once all have exited.
func (c *Cluster) Stop() {
	var stopping sync.WaitGroup
	for _, node := range c.Nodes {
		stopping.Go(node.Stop)
	}
	stopping.Wait()
}

// Kill ends every node as a crash would.
func (c *Cluster) Kill() {
	for _, node := range c.Nodes {
		node.Kill()
	}
}
