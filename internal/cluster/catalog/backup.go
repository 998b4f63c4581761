package catalog

import (
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// Policy is what an operator has set, without the roster or the layers' content:
// the part of a catalog that can move to another cluster.
type Policy struct {
	Settings settings.Values `cbor:"1,keyasint"`
	Tariffs  []CityTariff    `cbor:"2,keyasint,omitempty"`
	// LayerVersion keeps the versions of layers rising in the other cluster.
	LayerVersion uint64          `cbor:"3,keyasint,omitempty"`
	Webhooks     []Webhook       `cbor:"160,keyasint,omitempty"`
	Surges       []SurgeOverride `cbor:"210,keyasint,omitempty"`
	OwnRegion    string          `cbor:"260,keyasint,omitempty"`
	Regions      []Region        `cbor:"261,keyasint,omitempty"`
}

// Policy extracts the catalog's policy.
func (c *Catalog) Policy() Policy {
	return Policy{
		Settings: c.Settings, Tariffs: c.Tariffs, LayerVersion: c.LayerVersion, Webhooks: c.webhooksForBackup(), Surges: c.Surges,
		OwnRegion: c.OwnRegion, Regions: c.Regions,
	}
}

// adopt drops every layer and blob too, so that only those uploaded next are left.
func (c *Catalog) adopt(p Policy) {
	c.Settings, c.Tariffs, c.Layers, c.LayerVersion = p.Settings, p.Tariffs, nil, max(c.LayerVersion, p.LayerVersion)
	c.Blobs, c.Webhooks, c.Surges = nil, p.Webhooks, p.Surges
	if p.OwnRegion != "" {
		c.OwnRegion, c.Regions = p.OwnRegion, p.Regions
	}
}

// Read decodes the catalog in partition 0's keys.
func Read(state replica.Reader) (Catalog, error) {
	stored, err := state.Get(catalogKey)
	if err != nil {
		return Catalog{}, err
	}
	return wire.Unmarshal[Catalog](stored)
}

// ReadChunk reads a chunk from partition 0's keys, or gives nil.
func ReadChunk(state replica.Reader, id ChunkID) ([]byte, error) { return state.Get(chunkKey(id)) }
