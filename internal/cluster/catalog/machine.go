package catalog

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// keyPrefix starts the catalog's commands and keys. The machine that shares its
// partition never uses it.
const keyPrefix = 0xFF

var catalogKey = []byte{keyPrefix, 'c'}

func chunkKey(id ChunkID) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{keyPrefix, 'f'}, id.Upload), uint32(id.Index))
}

// machine keeps the master copy, and passes other commands to the inner machine.
type machine struct {
	inner   replica.Machine
	cache   *Cache
	catalog *Catalog
	changed bool
	// The next Flush writes these chunks, and then deletes those of these uploads.
	chunks  []*Chunk
	dropped []uint64
}

type outcome struct {
	Catalog *Catalog     `cbor:"1,keyasint"`
	Refusal *fault.Error `cbor:"2,keyasint,omitempty"`
}

// WithCatalog wraps open, so that partition 0's machine also holds the catalog.
func (c *Cache) WithCatalog(open func(int, replica.Reader) (replica.Machine, error)) func(int, replica.Reader) (replica.Machine, error) {
	return func(partition int, state replica.Reader) (replica.Machine, error) {
		if partition != Partition {
			return open(partition, state)
		}
		master, err := Read(state)
		if err != nil {
			return nil, err
		}
		m := &machine{cache: c, catalog: &master}
		c.master.Store(&state)
		c.offer(m.catalog)
		m.inner, err = open(partition, state)
		return m, err
	}
}

// Chunk reads a chunk from this node's replica of partition 0, or gives nil.
func (c *Cache) Chunk(id ChunkID) []byte {
	state := c.master.Load()
	if state == nil {
		return nil
	}
	data, err := (*state).Get(chunkKey(id))
	if err != nil { // the replica has just closed
		return nil
	}
	return data
}

func encodeChange(change Change) []byte { return append([]byte{keyPrefix}, wire.Marshal(change)...) }

func (m *machine) Apply(command []byte, wantReply bool) ([]byte, error) {
	if len(command) == 0 || command[0] != keyPrefix {
		return m.inner.Apply(command, wantReply)
	}
	change, err := wire.Unmarshal[Change](command[1:])
	if err != nil {
		return nil, err
	}
	if change.Chunk != nil {
		return wire.Marshal(m.addChunk(change.Chunk)), nil
	}
	stored := m.catalog.storedUploads()
	m.catalog, err = m.catalog.with(change)
	refusal, refused := errors.AsType[*fault.Error](err)
	if err != nil && !refused {
		return nil, err
	}
	m.changed = true
	kept := m.catalog.storedUploads()
	m.dropped = append(m.dropped, slices.DeleteFunc(stored, func(id uint64) bool { return slices.Contains(kept, id) })...)
	return wire.Marshal(outcome{Catalog: m.catalog, Refusal: refusal}), nil
}

func (m *machine) addChunk(chunk *Chunk) outcome {
	if !m.catalog.uploading(chunk.ID.Upload) {
		return outcome{Refusal: errUploadClosed}
	}
	m.chunks = append(m.chunks, chunk)
	return outcome{}
}

func (m *machine) Flush(w replica.Writer) error {
	for _, chunk := range m.chunks {
		w.Set(chunkKey(chunk.ID), chunk.Data)
	}
	for _, upload := range m.dropped {
		w.DeleteRange(chunkKey(ChunkID{Upload: upload}), chunkKey(ChunkID{Upload: upload + 1}))
	}
	m.chunks, m.dropped = nil, nil
	if m.changed {
		w.Set(catalogKey, wire.Marshal(m.catalog))
	}
	return m.inner.Flush(w)
}

func (m *machine) Published() {
	if m.changed {
		m.cache.offer(m.catalog)
		m.changed = false
	}
	m.inner.Published()
}

func (m *machine) Close() {
	m.cache.master.Store(nil)
	m.inner.Close()
}
