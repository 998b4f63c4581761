package fences

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/forward"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
	"github.com/hailring/hailring/rpc"
)

var chunkMethod = rpc.Method{Name: "layers.chunk", Lane: rpc.Bulk}

// errNoSource is transient: the layer has been replaced since, or its holders are down.
var errNoSource = errors.New("no reachable node has the layer")

// fetch gets a layer's chunks from this node or any other. It needs no leader,
// since the checksum says whether they are the right ones.
func (s *Set) fetch(ctx context.Context, layer catalog.Layer) ([][]byte, error) {
	r := s.config.Router
	failure := errNoSource
	for _, node := range append([]string{r.Self()}, r.Others()...) {
		chunks, err := gather(layer, func(id catalog.ChunkID) ([]byte, error) { return s.chunkFrom(ctx, node, id), nil })
		if err == nil {
			return chunks, nil
		}
		if !errors.Is(err, errNoSource) {
			failure = fmt.Errorf("node %s: %w", node, err)
		}
	}
	return nil, failure
}

// chunkFrom gives nil if the node lacks the chunk or does not answer.
func (s *Set) chunkFrom(ctx context.Context, node string, id catalog.ChunkID) []byte {
	if node == s.config.Router.Self() {
		return s.config.Cache.Chunk(id)
	}
	ctx, cancel := context.WithTimeout(ctx, forward.SilenceLimit)
	defer cancel()
	data, _ := s.config.Transport.Call(ctx, node, chunkMethod, wire.Marshal(id))
	return data
}

func (s *Set) serveChunk(_ context.Context, _ string, request []byte) ([]byte, error) {
	id, err := wire.Unmarshal[catalog.ChunkID](request)
	if err != nil {
		return nil, err
	}
	if data := s.config.Cache.Chunk(id); data != nil {
		return data, nil
	}
	return s.disk.chunk(id)
}

// gather reads all of a layer's chunks from one source, and checks them.
func gather(layer catalog.Layer, read func(catalog.ChunkID) ([]byte, error)) ([][]byte, error) {
	chunks, sum := make([][]byte, layer.Chunks), sha256.New()
	for i := range chunks {
		chunk, err := read(catalog.ChunkID{Upload: layer.Upload, Index: i})
		if err != nil {
			return nil, err
		}
		if len(chunk) == 0 {
			return nil, errNoSource
		}
		chunks[i] = chunk
		sum.Write(chunk)
	}
	if [sha256.Size]byte(sum.Sum(nil)) != layer.Checksum {
		return nil, errors.New("the layer does not match its checksum")
	}
	return chunks, nil
}

func (s *Set) indexCached(layer catalog.Layer) (Indexed, error) {
	chunks, err := gather(layer, s.disk.chunk)
	if err != nil {
		return Indexed{}, err
	}
	return index(layer, chunks)
}

func index(layer catalog.Layer, chunks [][]byte) (Indexed, error) {
	fences, err := fencefile.Decode(slices.Concat(chunks...))
	if err != nil {
		return Indexed{}, err
	}
	return Indexed{Layer: layer, Index: fence.NewLayer(fences)}, nil
}
