package catalog

import "testing"

func TestAllLayersTogetherHaveALimit(t *testing.T) {
	const fullChunks = MaxLayerBytes / chunkBytes
	for name, c := range map[string]struct {
		other, old   Layer
		count, bytes int
		fits         bool
	}{
		"the last fence":          {other: Layer{Count: MaxFences - 1}, count: 1, bytes: 1, fits: true},
		"one more":                {other: Layer{Count: MaxFences - 1}, count: 2, bytes: 1},
		"the last byte":           {other: Layer{Chunks: fullChunks - 1}, count: 1, bytes: chunkBytes, fits: true},
		"a byte more":             {other: Layer{Chunks: fullChunks - 1}, count: 1, bytes: chunkBytes + 1},
		"in place of the old":     {other: Layer{Count: MaxFences - 9}, old: Layer{Count: 5}, count: 9, bytes: 1, fits: true},
		"smaller, but still over": {other: Layer{Count: MaxFences, Chunks: fullChunks}, old: Layer{Count: 5, Chunks: 2}, count: 4, bytes: 1, fits: true},
	} {
		c.other.Name, c.old.Name = "a", "b"
		catalog := Catalog{Layers: []Layer{c.other, c.old}}
		if err := catalog.CheckRoom("b", c.count, c.bytes); (err == nil) != c.fits {
			t.Errorf("%s: %v", name, err)
		}
	}
}
