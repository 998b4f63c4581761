package catalog

import (
	"errors"

	"github.com/hailring/hailring/internal/fault"
	"github.com/hailring/hailring/internal/replica"
	"github.com/hailring/hailring/internal/wire"
)

// mark starts the catalog's commands and keys, and none of the machine's that
// shares its partition.
const mark = 0xFF

var catalogKey = []byte{mark, 'c'}

// machine keeps the master copy, and passes other commands to its neighbour.
type machine struct {
	neighbour replica.Machine
	cache     *Cache
	catalog   *Catalog
	changed   bool
}

type outcome struct {
	Catalog *Catalog     `cbor:"1,keyasint"`
	Refusal *fault.Error `cbor:"2,keyasint,omitempty"`
}

// Beside returns a way to open machines that adds the catalog to partition 0's.
func (c *Cache) Beside(open func(int, replica.Reader) (replica.Machine, error)) func(int, replica.Reader) (replica.Machine, error) {
	return func(partition int, state replica.Reader) (replica.Machine, error) {
		if partition != Partition {
			return open(partition, state)
		}
		stored, err := state.Get(catalogKey)
		if err != nil {
			return nil, err
		}
		m := &machine{cache: c}
		if m.catalog, err = wire.Unmarshal[*Catalog](stored); err != nil {
			return nil, err
		}
		c.offer(m.catalog)
		m.neighbour, err = open(partition, state)
		return m, err
	}
}

func encodeChange(change Change) []byte { return append([]byte{mark}, wire.Marshal(change)...) }

func (m *machine) Apply(command []byte, wantReply bool) ([]byte, error) {
	if len(command) == 0 || command[0] != mark {
		return m.neighbour.Apply(command, wantReply)
	}
	change, err := wire.Unmarshal[Change](command[1:])
	if err != nil {
		return nil, err
	}
	m.catalog, err = m.catalog.with(change)
	m.changed = true
	refusal, _ := errors.AsType[*fault.Error](err)
	return wire.Marshal(outcome{Catalog: m.catalog, Refusal: refusal}), nil
}

func (m *machine) Flush(w replica.Writer) error {
	if m.changed {
		w.Set(catalogKey, wire.Marshal(m.catalog))
	}
	return m.neighbour.Flush(w)
}

func (m *machine) Published() {
	if m.changed {
		m.cache.offer(m.catalog)
		m.changed = false
	}
	m.neighbour.Published()
}

func (m *machine) Close() { m.neighbour.Close() }
