package catalog

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/hailring/hailring/internal/base/fault"
)

// MaxBlobs is how many a cluster may have.
const MaxBlobs = 64

// The refusals of a change of blobs. Their callers know what the blob is, and say it better.
var (
	ErrBlobChanged  = fault.New(fault.Conflict, "blob_changed", "another change came first")
	ErrNoSuchBlob   = fault.New(fault.NotFound, "blob_not_found", "it has been deleted")
	errTooManyBlobs = fault.New(fault.Conflict, "too_many_maps", "the cluster has no room for another map: delete one first")
)

// Blob names content that is too large for the log. Package blob stores it.
// A blob named A/B/C is a part of A/B, and cannot exist without it.
type Blob struct {
	Name string `cbor:"1,keyasint"`
	// Version is that of the catalog which first listed this content under the name.
	Version  uint64            `cbor:"2,keyasint"`
	Bytes    int               `cbor:"3,keyasint"`
	Checksum [sha256.Size]byte `cbor:"4,keyasint"`
}

// BlobChange lists a blob, in place of the one with its name.
type BlobChange struct {
	Blob Blob `cbor:"1,keyasint"`
	// Replaces, unless nil, is the version that must be listed, or 0 if none may be.
	Replaces *uint64 `cbor:"2,keyasint,omitempty"`
}

// Blob finds a blob by name.
func (c *Catalog) Blob(name string) (Blob, bool) {
	if i, found := c.blobIndex(name); found {
		return c.Blobs[i], true
	}
	return Blob{}, false
}

func (c *Catalog) blobIndex(name string) (int, bool) {
	return slices.BinarySearchFunc(c.Blobs, name, func(b Blob, name string) int { return strings.Compare(b.Name, name) })
}

func (c *Catalog) putBlob(change BlobChange) error {
	blob := change.Blob
	if strings.Count(blob.Name, "/") > 1 {
		if _, found := c.Blob(blob.Name[:strings.LastIndex(blob.Name, "/")]); !found {
			return ErrNoSuchBlob
		}
	}
	if old, _ := c.Blob(blob.Name); change.Replaces != nil && *change.Replaces != old.Version {
		return ErrBlobChanged
	}
	blob.Version, c.Blobs = c.Version, slices.Clone(c.Blobs)
	switch i, found := c.blobIndex(blob.Name); {
	case found:
		c.Blobs[i] = blob
	case len(c.Blobs) >= MaxBlobs:
		return errTooManyBlobs
	default:
		c.Blobs = slices.Insert(c.Blobs, i, blob)
	}
	return nil
}

func (c *Catalog) deleteBlob(name string) error {
	if _, found := c.Blob(name); !found {
		return ErrNoSuchBlob
	}
	c.Blobs = slices.DeleteFunc(slices.Clone(c.Blobs), func(b Blob) bool { return strings.HasPrefix(b.Name+"/", name+"/") })
	return nil
}
