package fences

import (
	"fmt"
	"slices"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/store"
)

const manifestName = "layers"

// manifest lists every chunk that the node has cached.
type manifest struct {
	// Layers are complete, and follow from this version of the catalog or older ones.
	Layers         []catalog.Layer `cbor:"1,keyasint"`
	CatalogVersion uint64          `cbor:"2,keyasint"`
	// Loose layers are half written or half deleted, so a crash leaks nothing.
	Loose []catalog.Layer `cbor:"3,keyasint"`
}

// disk is the node's cache of layers. Chunks are separate records, since one
// large write would delay Raft's. One goroutine changes it; any may read a chunk.
type disk struct {
	store    *store.Store
	manifest manifest
}

func openDisk(s *store.Store) (*disk, error) {
	d := &disk{store: s}
	stored, err := store.LoadLocal[manifest](s, manifestName)
	if err != nil {
		return nil, fmt.Errorf("read the cached layers: %w", err)
	}
	if stored != nil {
		d.manifest = *stored
	}
	return d, d.deleteLoose()
}

func chunkName(id catalog.ChunkID) string {
	return fmt.Sprintf("%s/%d/%d", manifestName, id.Upload, id.Index)
}

func (d *disk) chunk(id catalog.ChunkID) ([]byte, error) {
	data, err := store.LoadLocal[[]byte](d.store, chunkName(id))
	if err != nil || data == nil {
		return nil, err
	}
	return *data, nil
}

// replace stores a layer in place of the one with its name.
func (d *disk) replace(layer catalog.Layer, chunks [][]byte, catalogVersion uint64) error {
	d.manifest.Loose = append(d.manifest.Loose, layer)
	if err := d.saveManifest(); err != nil {
		return err
	}
	for i, chunk := range chunks {
		if err := store.SaveLocal(d.store, chunkName(catalog.ChunkID{Upload: layer.Upload, Index: i}), chunk); err != nil {
			return err
		}
	}
	d.markLoose(layer.Name, catalogVersion)
	d.manifest.Layers = append(d.manifest.Layers, layer)
	return d.saveManifest()
}

func (d *disk) remove(name string, catalogVersion uint64) error {
	d.markLoose(name, catalogVersion)
	return d.saveManifest()
}

func (d *disk) markLoose(name string, catalogVersion uint64) {
	m := &d.manifest
	m.CatalogVersion = catalogVersion
	if i := slices.IndexFunc(m.Layers, func(l catalog.Layer) bool { return l.Name == name }); i >= 0 {
		m.Loose = append(m.Loose, m.Layers[i])
		m.Layers = slices.Delete(m.Layers, i, i+1)
	}
}

// deleteLoose frees the chunks that no complete layer needs.
func (d *disk) deleteLoose() error {
	if len(d.manifest.Loose) == 0 {
		return nil
	}
	for _, layer := range d.manifest.Loose {
		if slices.Contains(d.manifest.Layers, layer) {
			continue
		}
		for i := range layer.Chunks {
			if err := store.DeleteLocal(d.store, chunkName(catalog.ChunkID{Upload: layer.Upload, Index: i})); err != nil {
				return err
			}
		}
	}
	d.manifest.Loose = nil
	return d.saveManifest()
}

func (d *disk) saveManifest() error { return store.SaveLocal(d.store, manifestName, d.manifest) }
