package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/forward/forwardtest"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
)

// seeded has a first catalog, which forwardtest's founding does not write.
type seeded struct {
	replica.Reader
	first *Catalog
}

func (s seeded) Get(key []byte) ([]byte, error) {
	value, err := s.Reader.Get(key)
	if value == nil && err == nil && bytes.Equal(key, catalogKey) {
		value = wire.Marshal(s.first)
	}
	return value, err
}

// startEditors runs three replicas of the catalog.
func startEditors(t *testing.T) (*forwardtest.Cluster, []*Editor) {
	editors := make([]*Editor, 3)
	return forwardtest.Start(t, forwardtest.Config{Nodes: 3, Partitions: 1, Setup: func(n *forwardtest.Node) {
		local := testkit.Must(store.Open(store.Config{Dir: t.TempDir()}))(t)
		t.Cleanup(func() { _ = local.Close() })
		cache := testkit.Must(OpenCache(n.ID, local, n.Transport))(t)
		open := cache.WithCatalog(n.Open)
		n.Open = func(p int, state replica.Reader) (replica.Machine, error) {
			return open(p, seeded{Reader: state, first: founded("node0", "node1", "node2")})
		}
		n.Wire = func() { editors[n.Index] = NewEditor(cache, n.Host, n.Router) }
	}}), editors
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || refusal.Code != code {
		t.Fatalf("got %v, want %s", err, code)
	}
}

// awaitStored waits until the chunks in a node's replica are exactly these bytes.
func awaitStored(t *testing.T, e *Editor, want []byte) {
	t.Helper()
	testkit.Await(t, fmt.Sprintf("%d bytes of chunks", len(want)), func() bool {
		var got []byte
		must(t, (*e.cache.master.Load()).Scan([]byte{keyPrefix, 'f'}, []byte{keyPrefix, 'g'}, func(_, value []byte) bool {
			got = append(got, value...)
			return true
		}))
		return bytes.Equal(got, want)
	})
}

func TestRepeatedLateAndAbandonedCommandsLeaveOnlyTheLayerInForce(t *testing.T) {
	t.Parallel()
	_, editors := startEditors(t)
	e, ctx := editors[0], t.Context()
	first, err := e.PutLayer(ctx, 7, "zones", 1, []byte("first"))
	must(t, err)
	old, _ := e.cache.View().Layer("zones")
	second, err := e.PutLayer(ctx, 0, "zones", 1, []byte("second"))
	must(t, err)

	if again, err := e.PutLayer(ctx, 7, "zones", 1, []byte("first")); err != nil || again != first || second <= first {
		t.Errorf("versions %d, %d, and %d on a repeat of the first: %v", first, second, again, err)
	}
	inForce, _ := e.cache.View().Layer("zones")
	for _, upload := range []uint64{old.Upload, inForce.Upload} {
		_, err = e.chunk.Call(ctx, Partition, Chunk{ID: ChunkID{Upload: upload}, Data: []byte("late")})
		wantCode(t, err, "unavailable")
		_, err = e.Change(ctx, Change{CloseUpload: upload})
		must(t, err)
	}
	_, err = e.Change(ctx, Change{SwitchLayer: &old}) // its token is long forgotten
	wantCode(t, err, "unavailable")
	if now, _ := e.cache.View().Layer("zones"); now.Version != second {
		t.Errorf("version %d is in force, want %d", now.Version, second)
	}
	awaitStored(t, e, []byte("second"))

	upload, err := e.openUpload(ctx, "zones")
	must(t, err)
	_, err = e.chunk.Call(ctx, Partition, Chunk{ID: ChunkID{Upload: upload}, Data: []byte(" abandoned")})
	must(t, err)
	awaitStored(t, e, []byte("second abandoned"))
	sweeping, stop := context.WithCancel(ctx)
	defer stop()
	for _, e := range editors {
		go e.sweep(sweeping, 10*time.Millisecond)
	}
	for _, e := range editors {
		awaitStored(t, e, []byte("second"))
	}
	_, err = e.Change(ctx, Change{DeleteLayer: "zones"})
	must(t, err)
	awaitStored(t, e, nil)
}

func TestAnUploadOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	c, editors := startEditors(t)
	leader := c.Leader(Partition).Index
	e := editors[(leader+1)%3]
	data := make([]byte, 16*chunkBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	done := make(chan error)
	go func() {
		_, err := e.PutLayer(t.Context(), 0, "zones", 1, data)
		done <- err
	}()
	testkit.Await(t, "the upload to open", func() bool { return e.cache.View().Version > 1 })
	c.Stop(leader)
	must(t, <-done)
	awaitStored(t, editors[(leader+2)%3], data)
	if view := e.cache.View(); len(view.Uploads) != 0 || view.Layers[0].Chunks != 17 || view.Layers[0].Version != 1 {
		t.Errorf("uploads %v, layers %v", view.Uploads, view.Layers)
	}
}

func TestLayersAndUploadsAreBounded(t *testing.T) {
	c := founded("a")
	for i := range MaxLayers {
		name := fmt.Sprint("layer", i)
		c = c.after(t, Change{OpenUpload: name})
		c = c.after(t, Change{SwitchLayer: &Layer{Name: name, Upload: c.Version}})
	}
	_, err := c.with(Change{Token: 1, OpenUpload: "one more"})
	wantCode(t, err, "too_many_layers")
	for range MaxUploads {
		c = c.after(t, Change{OpenUpload: "layer0"})
	}
	_, err = c.with(Change{Token: 1, OpenUpload: "layer0"})
	wantCode(t, err, "too_many_uploads")
	_, err = c.with(Change{Token: 1, SwitchLayer: &Layer{Name: "one more", Upload: c.Version}})
	wantCode(t, err, "too_many_layers")
}
