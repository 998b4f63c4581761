package blob

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/rpc"
)

var partMethod = rpc.Method{Name: "blobs.part", Lane: rpc.Bulk}

type partRequest struct {
	Blob   catalog.Blob `cbor:"1,keyasint"`
	Offset int          `cbor:"2,keyasint"`
}

// Read gives a blob's content, and leaves a sound copy on this node if there is room.
func (s *Store) Read(ctx context.Context, blob catalog.Blob) ([]byte, error) {
	data, err := s.read(ctx, blob, s.config.Router.Others())
	if err != nil && data != nil {
		s.config.Log.Warn("a fetched file could not be stored", "name", blob.Name, "error", err)
		return data, nil
	}
	return data, err
}

// read needs no leader, since the checksum says whether a copy is the right one.
// It gives the content even if it cannot store it.
func (s *Store) read(ctx context.Context, blob catalog.Blob, sources []string) ([]byte, error) {
	data, err := s.disk.read(blob, 0, blob.Bytes)
	if err == nil && sha256.Sum256(data) == blob.Checksum {
		return data, nil
	}
	for _, node := range sources {
		if data, ok := s.fetch(ctx, node, blob); ok {
			if !errors.Is(err, fs.ErrNotExist) {
				s.config.Log.Warn("a damaged file has been fetched again", "name", blob.Name, "from", node)
			}
			return data, s.disk.write(blob, data)
		}
	}
	return nil, fault.New(fault.Unavailable, "unavailable", "no node that answers has a sound copy of %s: start one that has, or delete the map and load it again", blob.Name)
}

func (s *Store) fetch(ctx context.Context, node string, blob catalog.Blob) (data []byte, ok bool) {
	for len(data) < blob.Bytes {
		ctx, cancel := context.WithTimeout(ctx, forward.SilenceLimit)
		part, err := s.config.Network.Call(ctx, node, partMethod, wire.Marshal(partRequest{Blob: blob, Offset: len(data)}))
		cancel()
		if err != nil || len(part) == 0 {
			return nil, false
		}
		data = append(data, part...)
	}
	return data, sha256.Sum256(data) == blob.Checksum
}

func (s *Store) servePart(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[partRequest](data)
	if err != nil {
		return nil, err
	}
	return s.disk.read(request.Blob, request.Offset, PartBytes)
}

// serveCopy fetches a writer's blob. The fetch outlasts the call, and the next call joins it.
func (s *Store) serveCopy(ctx context.Context, from string, blob catalog.Blob) (done bool, err error) {
	if from == s.config.Router.Self() {
		return true, nil
	}
	copied := s.copies.DoChan(fileName(blob), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTimeout)
		defer cancel()
		_, err := s.read(ctx, blob, []string{from})
		return nil, err
	})
	select {
	case result := <-copied:
		return result.Err == nil, result.Err
	case <-ctx.Done():
		return false, nil
	}
}
