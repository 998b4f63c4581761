// Package catalog holds what every node must know: the roster, the settings,
// the tariffs, the webhooks, and the lists of fence layers and blobs. Partition 0 keeps the master
// copy, with the layers' content, and each node caches the newest version that it
// has seen, in memory and on disk.
package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/ring"
)

// Partition is the one that holds the catalog.
const Partition = 0

// rememberedChanges is how many recent changes are kept to detect a repeat.
const rememberedChanges = 64

// State is a node's status in the roster.
type State uint8

// The states, in the only order in which a node passes through them.
const (
	Active  State = iota // the ring gives it replicas
	Leaving              // its replicas are moving away
	Removed              // a tombstone, so that it cannot rejoin
)

// Node is one entry of the roster. Its addresses are the last ones known, for
// finding it again when gossip has forgotten it.
type Node struct {
	ID     string `cbor:"1,keyasint"`
	State  State  `cbor:"2,keyasint"`
	Zone   string `cbor:"3,keyasint"`
	Gossip string `cbor:"4,keyasint"`
	RPC    string `cbor:"5,keyasint"`
	HTTP   string `cbor:"6,keyasint"`
}

// Catalog is one version of the cluster's shared configuration. It is immutable.
type Catalog struct {
	Version    uint64 `cbor:"1,keyasint"`
	Cluster    string `cbor:"2,keyasint"`
	Partitions int    `cbor:"3,keyasint"`
	// Dev clusters take writes with fewer than three nodes.
	Dev bool `cbor:"4,keyasint"`
	// Founders never change: one that missed the founding needs the list to build the
	// same first replicas as the others did.
	Founders []Node          `cbor:"5,keyasint"`
	Nodes    []Node          `cbor:"6,keyasint"`
	Settings settings.Values `cbor:"7,keyasint"`
	Tokens   []uint64        `cbor:"8,keyasint"`
	// Layers are in order of name. LayerVersion is the last version given to one.
	Layers       []Layer    `cbor:"9,keyasint,omitempty"`
	LayerVersion uint64     `cbor:"10,keyasint,omitempty"`
	Uploads      []Upload   `cbor:"11,keyasint,omitempty"`
	Switches     []Switched `cbor:"12,keyasint,omitempty"`
	// FoundedAt and UpgradedTo make the ClusterVersion.
	FoundedAt  dispatch.Version `cbor:"13,keyasint,omitempty"`
	UpgradedTo dispatch.Version `cbor:"14,keyasint,omitempty"`
	// Tariffs are in order of city.
	Tariffs []CityTariff `cbor:"41,keyasint,omitempty"`
	// Blobs are in order of name.
	Blobs []Blob `cbor:"51,keyasint,omitempty"`
	// Webhooks are in order of age.
	Webhooks []Webhook `cbor:"160,keyasint,omitempty"`
	// Surges are in order of id.
	Surges []SurgeOverride `cbor:"210,keyasint,omitempty"`
	// OwnRegion is this cluster's name, or empty. Regions are in order of name.
	OwnRegion string   `cbor:"260,keyasint,omitempty"`
	Regions   []Region `cbor:"261,keyasint,omitempty"`
}

// Founding is a cluster's first catalog. The same founders give the same one.
func Founding(founders []Node, partitions int, dev bool, version dispatch.Version) *Catalog {
	founders = slices.SortedFunc(slices.Values(founders), func(a, b Node) int { return strings.Compare(a.ID, b.ID) })
	id := sha256.Sum256(fmt.Appendf(nil, "%q %d %t", founders, partitions, dev))
	if version == dispatch.Version1 { // a founder of that version stores none, and replicas must not differ
		version = 0
	}
	return &Catalog{
		Version: 1, Cluster: hex.EncodeToString(id[:6]), Partitions: partitions, Dev: dev,
		Founders: founders, Nodes: founders, Settings: settings.Defaults(), FoundedAt: version,
	}
}

// Node finds a node in the roster.
func (c *Catalog) Node(id string) (Node, bool) {
	if i := c.index(id); i >= 0 {
		return c.Nodes[i], true
	}
	return Node{}, false
}

func (c *Catalog) index(id string) int {
	return slices.IndexFunc(c.Nodes, func(n Node) bool { return n.ID == id })
}

// placeable lists the nodes that the ring is computed from.
func (c *Catalog) placeable() (nodes []ring.Node) {
	for _, n := range c.Nodes {
		if n.State == Active {
			nodes = append(nodes, ring.Node{ID: n.ID, Zone: n.Zone})
		}
	}
	return nodes
}

// Change is one edit of the catalog. Exactly one of its fields but Token is set.
type Change struct {
	// Token lets the catalog ignore a change that was sent twice.
	Token uint64 `cbor:"1,keyasint"`
	// Enrol adds a node, or records its new addresses or zone.
	Enrol *Node `cbor:"2,keyasint,omitempty"`
	// Retire starts moving a node's replicas away.
	Retire string `cbor:"3,keyasint,omitempty"`
	// Remove ends the retirement of a node that holds nothing any more.
	Remove   string          `cbor:"4,keyasint,omitempty"`
	Settings *settings.Patch `cbor:"5,keyasint,omitempty"`
	// OpenUpload starts a new version of the layer with this name.
	OpenUpload string `cbor:"6,keyasint,omitempty"`
	// Chunk is stored beside the catalog, and makes no new version of it.
	Chunk *Chunk `cbor:"7,keyasint,omitempty"`
	// SwitchLayer puts an upload in force, and CloseUpload gives one up.
	SwitchLayer *Layer   `cbor:"8,keyasint,omitempty"`
	CloseUpload uint64   `cbor:"9,keyasint,omitempty"`
	DeleteLayer string   `cbor:"10,keyasint,omitempty"`
	Upgrade     *Upgrade `cbor:"11,keyasint,omitempty"`

	PutTariff    *CityTariff `cbor:"41,keyasint,omitempty"`
	DeleteTariff string      `cbor:"42,keyasint,omitempty"`

	// PutBlob and DeleteBlob are of dispatch.Version2.
	PutBlob    *BlobChange `cbor:"51,keyasint,omitempty"`
	DeleteBlob string      `cbor:"52,keyasint,omitempty"`

	Recover *Recovery `cbor:"80,keyasint,omitempty"`

	// Webhook is of dispatch.Version2.
	Webhook *WebhookChange `cbor:"160,keyasint,omitempty"`

	// PutSurge and DeleteSurge are of dispatch.Version2.
	PutSurge    *SurgeOverride `cbor:"210,keyasint,omitempty"`
	DeleteSurge string         `cbor:"211,keyasint,omitempty"`

	// Region is of dispatch.Version3.
	Region *RegionChange `cbor:"260,keyasint,omitempty"`

	// Adopt replaces the settings, tariffs, surges, webhooks and regions, and deletes every layer and blob.
	Adopt *Policy `cbor:"95,keyasint,omitempty"`
}

var errUnknownChange = errors.New("unknown change of the catalog: upgrade this node")

// empty is also true of a newer node's change, since unknown fields are skipped.
func (c Change) empty() bool { return c == Change{Token: c.Token} }

// TokenFor turns a client's key into a Change's token, which is 0 without a key.
// The same key on another request is another token.
func TokenFor(key, request string) uint64 {
	if key == "" {
		return 0
	}
	return xxhash.Sum64String(request+"\x00"+key) | 1
}

// with gives the catalog after any change but a Chunk. A refusal is a *fault.Error.
func (c *Catalog) with(change Change) (*Catalog, error) {
	if slices.Contains(c.Tokens, change.Token) {
		return c, nil
	}
	next := *c
	next.Version++
	next.Nodes = slices.Clone(c.Nodes)
	// A compare-and-set cannot take effect twice, and learnt speeds would soon push every client's key out.
	if change.PutBlob == nil || change.PutBlob.Replaces == nil {
		next.Tokens = remember(c.Tokens, change.Token)
	}

	var err error
	switch {
	case change.Enrol != nil:
		next.enrol(*change.Enrol)
	case change.Retire != "":
		err = next.retire(change.Retire)
	case change.Remove != "":
		if i := next.index(change.Remove); i >= 0 && next.Nodes[i].State == Leaving {
			next.Nodes[i] = Node{ID: change.Remove, State: Removed}
		}
	case change.Settings != nil:
		next.Settings, err = c.Settings.With(*change.Settings)
	case change.OpenUpload != "":
		err = next.openUpload(change.OpenUpload, change.Token)
	case change.SwitchLayer != nil:
		err = next.switchLayer(*change.SwitchLayer, change.Token)
	case change.CloseUpload != 0:
		next.closeUpload(change.CloseUpload)
	case change.DeleteLayer != "":
		err = next.deleteLayer(change.DeleteLayer)
	case change.Upgrade != nil:
		err = next.upgrade(*change.Upgrade, c.Version)
	case change.PutTariff != nil:
		err = next.putTariff(*change.PutTariff)
	case change.DeleteTariff != "":
		err = next.deleteTariff(change.DeleteTariff)
	case change.PutBlob != nil:
		err = next.putBlob(*change.PutBlob)
	case change.DeleteBlob != "":
		err = next.deleteBlob(change.DeleteBlob)
	case change.Webhook != nil:
		err = next.changeWebhook(*change.Webhook)
	case change.PutSurge != nil:
		err = next.putSurge(*change.PutSurge)
	case change.DeleteSurge != "":
		err = next.deleteSurge(change.DeleteSurge)
	case change.Region != nil:
		err = next.changeRegion(*change.Region)
	case change.Recover != nil:
		next.recover(*change.Recover)
	case change.Adopt != nil:
		next.adopt(*change.Adopt)
	default:
		err = errUnknownChange
	}
	if err != nil {
		return c, err
	}
	return &next, nil
}

// remember gives a copy of the latest items, with one more.
func remember[T any](items []T, item T) []T {
	return append(slices.Clone(items[max(0, len(items)+1-rememberedChanges):]), item)
}

func (c *Catalog) enrol(n Node) {
	switch i := c.index(n.ID); {
	case i < 0:
		n.State = Active
		c.Nodes = append(c.Nodes, n)
	case c.Nodes[i].State != Removed:
		n.State = c.Nodes[i].State
		c.Nodes[i] = n
	}
}

func (c *Catalog) retire(id string) error {
	i := c.index(id)
	if i < 0 {
		return fault.New(fault.NotFound, "node_not_found", "the cluster has no node %q", id)
	}
	if c.Nodes[i].State != Active {
		return nil
	}
	if remaining := len(c.placeable()) - 1; remaining < ring.Copies {
		return fault.New(fault.Conflict, "too_few_nodes",
			"without node %s, %d nodes would remain to keep %d copies: add a node first", id, remaining, ring.Copies)
	}
	c.Nodes[i].State = Leaving
	return nil
}
