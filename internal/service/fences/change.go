package fences

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
)

const (
	maxNameBytes = 128
	// maxNodeUploads bounds the memory that files take while one node reads them.
	maxNodeUploads = 2
	slotWait       = 30 * time.Second
	// propagationWait is how long a change waits for nodes that are still indexing.
	propagationWait = time.Minute
)

// Upload is a file that replaces a layer.
type Upload struct {
	Name    string
	File    io.Reader
	Options fencefile.Options
	// Key, if not empty, makes a repeat of a recent upload change nothing.
	Key string
}

// Stored is what an upload made.
type Stored struct {
	Version uint64
	Count   int // of fences
	Skipped int // features with no geometry
}

// Put replaces a layer, and returns once every node that answers has it in force.
func (s *Set) Put(ctx context.Context, upload Upload) (Stored, error) {
	if err := checkName(upload.Name); err != nil {
		return Stored{}, err
	}
	stored, err := s.write(ctx, upload)
	if err != nil {
		return Stored{}, err
	}
	s.awaitEverywhere(ctx, upload.Name, stored.Version)
	return stored, nil
}

func (s *Set) write(ctx context.Context, upload Upload) (Stored, error) {
	select {
	case s.uploads <- struct{}{}:
		defer func() { <-s.uploads }()
	case <-time.After(slotWait):
		return Stored{}, fault.New(fault.Unavailable, "too_many_uploads", "this node is busy with %d other uploads: try again shortly", maxNodeUploads)
	case <-ctx.Done():
		return Stored{}, ctx.Err()
	}
	fences, skipped, err := fencefile.Read(upload.File, upload.Options)
	if err != nil {
		return Stored{}, err
	}
	count, data := len(fences), fencefile.Encode(fences)
	if err := s.config.Cache.View().CheckRoom(upload.Name, count, len(data)); err != nil {
		return Stored{}, err
	}
	token := catalog.TokenFor(upload.Key, fmt.Sprintf("put %x %s", xxhash.Sum64(data), upload.Name))
	version, err := s.config.Editor.PutLayer(ctx, token, upload.Name, count, data)
	return Stored{Version: version, Count: count, Skipped: skipped}, err
}

// Delete removes a layer, and returns once every node that answers has dropped
// it. A key that is not empty makes a repeat of a recent call change nothing.
func (s *Set) Delete(ctx context.Context, name, key string) error {
	if err := checkName(name); err != nil {
		return err
	}
	changed, err := s.config.Editor.Change(ctx, catalog.Change{Token: catalog.TokenFor(key, "delete "+name), DeleteLayer: name})
	if err != nil {
		return err
	}
	s.awaitEverywhere(ctx, name, changed.LayerVersion+1)
	return nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.Contains(name, "/") || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.InvalidField("layer must be 1 to %d bytes of text, with no / or control character", maxNameBytes)
	}
	for _, special := range []string{Cities, Airports} {
		if name != special && strings.EqualFold(strings.TrimSpace(name), special) {
			return fault.InvalidField("layer %q would be mere zones: write %q exactly, or choose another name", name, special)
		}
	}
	return nil
}

// awaited is a change of a layer that the asking node waits for.
type awaited struct {
	Name string `cbor:"1,keyasint"`
	// CatalogVersion includes the change.
	CatalogVersion uint64 `cbor:"2,keyasint"`
	// Version is the lowest version of the layer that includes the change.
	Version uint64 `cbor:"3,keyasint"`
}

// awaitEverywhere skips a node that is down or silent, which catches up by itself.
func (s *Set) awaitEverywhere(ctx context.Context, name string, version uint64) {
	ctx, cancel := context.WithTimeout(ctx, propagationWait)
	defer cancel()
	s.awaiting.Everywhere(ctx, awaited{Name: name, CatalogVersion: s.config.Cache.View().Version, Version: version})
}

// await waits for a change to be in force here.
func (s *Set) await(ctx context.Context, from string, change awaited) (inForce bool, err error) {
	if err := s.config.Cache.CatchUp(ctx, from, change.CatalogVersion); err != nil {
		return false, err
	}
	for {
		now := s.state.Load()
		listed, _ := s.config.Cache.View().Layer(change.Name)
		if have := now.layer(change.Name).Version; have >= change.Version || have == listed.Version {
			return true, nil
		}
		select {
		case <-now.superseded:
		case <-ctx.Done():
			return false, nil
		}
	}
}

// Restore is Put for a layer that is already in its stored form.
func (s *Set) Restore(ctx context.Context, name string, count int, data []byte) error {
	version, err := s.config.Editor.PutLayer(ctx, 0, name, count, data)
	if err == nil {
		s.awaitEverywhere(ctx, name, version)
	}
	return err
}
