package backup

import (
	"bytes"
	"testing"

	"github.com/hailring/hailring/internal/cluster/catalog"
)

// WithUnusableRecord rewrites a backup so that it is whole, but its last partition cannot be opened.
func WithUnusableRecord(t *testing.T, file []byte) []byte {
	var frames []frame
	_, err := read(bytes.NewReader(file), visitor{
		header: func(h *header) error { frames = append(frames, frame{Header: h}); return nil },
		layer: func(_ catalog.Layer, data []byte) error {
			frames = append(frames, frame{Chunk: data})
			return nil
		},
		page: func(p *page) error { frames = append(frames, frame{Page: p}); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	last := frames[len(frames)-1].Page
	last.Records = []record{{Key: []byte("c"), Value: []byte("no clock")}}
	return fileOf(frames)
}
