package blob

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/store"
	"github.com/hailring/hailring/internal/test/testkit"
)

func TestOnlyContentThatHasLongBeenUnlistedIsSwept(t *testing.T) {
	s := testkit.Must(store.Open(store.Config{Dir: "data", FS: vfs.NewMem()}))(t)
	defer s.Close()
	d := newDisk(s)
	var blobs []catalog.Blob
	for _, content := range []string{"listed", "replaced", "never listed"} {
		blobs = append(blobs, catalog.Blob{Bytes: len(content), Checksum: sha256.Sum256([]byte(content))})
		if err := d.write(blobs[len(blobs)-1], []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	d, now := newDisk(s), time.Now() // a restart forgets when files were used
	for i, step := range []struct {
		listed, left int
		after        time.Duration
	}{{2, 3, 0}, {2, 3, keepUnlisted - time.Second}, {1, 2, time.Second}, {1, 1, keepUnlisted}, {1, 1, 10 * keepUnlisted}} {
		now = now.Add(step.after)
		d.sweep(blobs[:step.listed], now)
		if names := testkit.Must(d.fs.List(d.dir))(t); len(names) != step.left {
			t.Errorf("step %d leaves %d files, want %d", i, len(names), step.left)
		}
	}
	if part := testkit.Must(d.read(blobs[0], 2, PartBytes))(t); string(part) != "sted" {
		t.Errorf("read %q", part)
	}
}
