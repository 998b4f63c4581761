package catalog

import "slices"

// recoveryLeap is how far a recovery raises the catalog's Version. The lost nodes may
// have, or go on to make, versions that the survivors never saw, and none of those may win.
const recoveryLeap = 1 << 32

// Recovery is the change that follows the rebuilding of partitions. It is of dispatch.Version2.
type Recovery struct {
	// Newest is the latest catalog that any node has. The master copy may have been rebuilt from before it.
	Newest *Catalog `cbor:"1,keyasint"`
	// Alive are enrolled in the same step, so that the ring always has nodes.
	Alive []Node `cbor:"2,keyasint,omitempty"`
	// Lost are removed at once, since they have no replica to hand over.
	Lost []string `cbor:"3,keyasint,omitempty"`
}

func (c *Catalog) recover(r Recovery) {
	if master := *c; r.Newest != nil && r.Newest.Version >= master.Version { // which this change has already raised
		// Layers stay the master's, since it has the content of no others.
		*c = *r.Newest
		c.Nodes, c.Tokens = slices.Clone(c.Nodes), master.Tokens
		c.Layers, c.Uploads, c.Switches = master.Layers, master.Uploads, master.Switches
		c.LayerVersion = max(c.LayerVersion, master.LayerVersion)
	}
	c.Version += recoveryLeap
	for _, n := range r.Alive {
		c.enrol(n)
	}
	for _, id := range r.Lost {
		c.enrol(Node{ID: id})
		c.Nodes[c.index(id)] = Node{ID: id, State: Removed}
	}
}
