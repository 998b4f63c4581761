package events

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/test/testkit"
)

func FuzzCursor(f *testing.F) {
	f.Add(wire.Marshal(cursor{{Seq: 1, Fingerprint: 2}, {}}))
	f.Add([]byte{1, 0x9a, 0, 1, 0xff, 0xff}) // a long array, with nothing in it
	f.Fuzz(func(t *testing.T, data []byte) {
		// Anyone can compute the checksum, so the decoder behind it must hold too.
		sealed := base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data)))
		for _, text := range []string{string(data), sealed} {
			var c cursor
			var err error
			if testkit.BoundedAllocation(t, len(text), func() { c, err = parseCursor(text, 2) }); err != nil {
				continue
			}
			if again, err := parseCursor(c.String(), 2); err != nil || !slices.Equal(again, c) {
				t.Errorf("%v came back as %v, %v", c, again, err)
			}
		}
	})
}
