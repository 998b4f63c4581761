package fences

import (
	"testing"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/store"
)

func TestOpeningDeletesTheChunksThatACrashLeftBehind(t *testing.T) {
	s, err := store.Open(store.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	d := &disk{store: s}
	for upload, content := range []string{"old", "new"} {
		if err := d.replace(catalog.Layer{Name: "zones", Upload: uint64(upload), Chunks: 1}, [][]byte{[]byte(content)}, 1); err != nil {
			t.Fatal(err)
		}
	}
	if d, err = openDisk(s); err != nil {
		t.Fatal(err)
	}
	for upload, want := range []string{"", "new"} {
		if got, err := d.chunk(catalog.ChunkID{Upload: uint64(upload)}); err != nil || string(got) != want {
			t.Errorf("upload %d has %q, want %q: %v", upload, got, want, err)
		}
	}
}
