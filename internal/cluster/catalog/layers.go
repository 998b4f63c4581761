package catalog

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/hailring/hailring/internal/base/fault"
)

// A layer of fences is too large for one command. Its writer opens an upload,
// commits the chunks one by one, and then switches the layer over to them. The
// catalog numbers the upload and takes chunks only while it is open, so a late
// copy of any of these commands changes nothing. Chunks are deleted by the
// command after which neither a layer nor an upload names them.

const (
	// MaxLayers is how many layers a cluster may have.
	MaxLayers = 64
	// MaxFences bounds them all together, since every node holds them in memory.
	MaxFences = 250_000
	// MaxLayerBytes does the same for their size.
	MaxLayerBytes = 128 << 20
	// MaxUploads is how many may be on their way into the catalog at once.
	MaxUploads = 16
)

// Layer is one version of a layer of fences. Its content is opaque here.
type Layer struct {
	Name string `cbor:"1,keyasint"`
	// Version comes from one counter for all layers, so it is never used twice.
	Version uint64 `cbor:"2,keyasint"`
	Count   int    `cbor:"3,keyasint"`
	// Upload names the chunks.
	Upload   uint64            `cbor:"4,keyasint"`
	Chunks   int               `cbor:"5,keyasint"`
	Checksum [sha256.Size]byte `cbor:"6,keyasint"`
}

// Upload is a layer whose chunks are being written.
type Upload struct {
	ID    uint64 `cbor:"1,keyasint"`
	Token uint64 `cbor:"2,keyasint"` // of the change that opened it
}

// Switched remembers which version a change made, for answering its repeats.
type Switched struct {
	Token   uint64 `cbor:"1,keyasint"`
	Version uint64 `cbor:"2,keyasint"`
}

// ChunkID names a part of an upload.
type ChunkID struct {
	Upload uint64 `cbor:"1,keyasint"`
	Index  int    `cbor:"2,keyasint"`
}

// Chunk is a part of an upload.
type Chunk struct {
	ID   ChunkID `cbor:"1,keyasint"`
	Data []byte  `cbor:"2,keyasint"`
}

var errUploadClosed = fault.New(fault.Unavailable, "unavailable", "the upload took too long and was dropped; it is safe to send again")

// NoSuchLayer is the refusal for a name that no layer has.
func NoSuchLayer(name string) error {
	return fault.New(fault.NotFound, "layer_not_found", "there is no layer %q", name)
}

// Layer finds a layer by name.
func (c *Catalog) Layer(name string) (Layer, bool) {
	if i, found := c.layerIndex(name); found {
		return c.Layers[i], true
	}
	return Layer{}, false
}

func (c *Catalog) layerIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(c.Layers, name, func(l Layer, name string) int { return strings.Compare(l.Name, name) })
}

func (c *Catalog) uploading(id uint64) bool {
	return slices.ContainsFunc(c.Uploads, func(u Upload) bool { return u.ID == id })
}

// storedUploads lists the uploads whose chunks are kept.
func (c *Catalog) storedUploads() (ids []uint64) {
	for _, u := range c.Uploads {
		ids = append(ids, u.ID)
	}
	for _, l := range c.Layers {
		ids = append(ids, l.Upload)
	}
	return ids
}

func (c *Catalog) roomFor(name string) error {
	if _, found := c.layerIndex(name); !found && len(c.Layers) >= MaxLayers {
		return fault.New(fault.Conflict, "too_many_layers", "the cluster has %d layers, which is the limit: delete one first", MaxLayers)
	}
	return nil
}

func (c *Catalog) openUpload(name string, token uint64) error {
	if len(c.Uploads) >= MaxUploads {
		return fault.New(fault.Unavailable, "too_many_uploads", "%d layers are being written, which is the limit: try again shortly", MaxUploads)
	}
	c.Uploads = append(slices.Clip(c.Uploads), Upload{ID: c.Version, Token: token})
	return c.roomFor(name)
}

func (c *Catalog) closeUpload(id uint64) {
	c.Uploads = slices.DeleteFunc(slices.Clone(c.Uploads), func(u Upload) bool { return u.ID == id })
}

func (c *Catalog) switchLayer(layer Layer, token uint64) error {
	if !c.uploading(layer.Upload) {
		return errUploadClosed
	}
	if err := c.roomFor(layer.Name); err != nil {
		return err
	}
	c.closeUpload(layer.Upload)
	c.LayerVersion++
	layer.Version = c.LayerVersion
	c.Switches = remember(c.Switches, Switched{Token: token, Version: layer.Version})
	c.Layers = slices.Clone(c.Layers)
	if i, found := c.layerIndex(layer.Name); found {
		c.Layers[i] = layer
	} else {
		c.Layers = slices.Insert(c.Layers, i, layer)
	}
	return nil
}

func (c *Catalog) deleteLayer(name string) error {
	i, found := c.layerIndex(name)
	if !found {
		return NoSuchLayer(name)
	}
	c.Layers = slices.Delete(slices.Clone(c.Layers), i, i+1)
	return nil
}
