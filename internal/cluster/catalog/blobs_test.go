package catalog

import (
	"errors"
	"fmt"
	"testing"
)

func TestBlobsAndTheirParts(t *testing.T) {
	put := func(name string, replaces *uint64) Change {
		return Change{PutBlob: &BlobChange{Blob: Blob{Name: name}, Replaces: replaces}}
	}
	c := &Catalog{}
	for i, step := range []struct {
		change  Change
		refusal error
		want    string
	}{
		{put("roads/a/speeds", nil), ErrNoSuchBlob, ""},
		{put("roads/a", nil), nil, "roads/a@1 "},
		{put("roads/a-b", nil), nil, "roads/a@1 roads/a-b@2 "},
		{put("roads/a/speeds", new(uint64(0))), nil, "roads/a@1 roads/a-b@2 roads/a/speeds@3 "},
		{put("roads/a/speeds", new(uint64(0))), ErrBlobChanged, "roads/a@1 roads/a-b@2 roads/a/speeds@3 "},
		{put("roads/a/speeds", new(uint64(3))), nil, "roads/a@1 roads/a-b@2 roads/a/speeds@4 "},
		{put("roads/a", nil), nil, "roads/a@5 roads/a-b@2 roads/a/speeds@4 "},
		{Change{DeleteBlob: "roads/a"}, nil, "roads/a-b@2 "},
		{Change{DeleteBlob: "roads/a"}, ErrNoSuchBlob, "roads/a-b@2 "},
	} {
		step.change.Token = uint64(i + 1)
		next, err := c.with(step.change)
		var got string
		for _, b := range next.Blobs {
			got += fmt.Sprintf("%s@%d ", b.Name, b.Version)
		}
		if c = next; !errors.Is(err, step.refusal) || got != step.want {
			t.Errorf("step %d: %q, %v; want %q, %v", i, got, err, step.want, step.refusal)
		}
	}
}
