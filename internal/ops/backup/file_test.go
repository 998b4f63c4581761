package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/klauspost/compress/snappy"
)

func sampleFrames() []frame {
	return []frame{
		{Header: &header{Cluster: "c", TakenAt: 1, Partitions: 2, Layers: []catalog.Layer{{Name: "l", Chunks: 2, Checksum: sha256.Sum256([]byte("fences"))}}}},
		{Chunk: []byte("fen")}, {Chunk: []byte("ces")},
		{Page: &page{Records: []record{{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("b")}}}},
		{Page: &page{Records: []record{{Key: []byte("c"), Value: []byte("3")}}, Last: true}},
		{Page: &page{Partition: 1, Last: true}},
	}
}

func fileOf(frames []frame) []byte {
	var file bytes.Buffer
	w := newFrameWriter(&file, dispatch.Version1)
	for _, f := range frames {
		_ = w.write(f)
	}
	_ = w.finish()
	return file.Bytes()
}

func wantRefusal(t *testing.T, file []byte, want string) {
	t.Helper()
	_, err := Verify(bytes.NewReader(file))
	if refusal, ok := errors.AsType[*fault.Error](err); !ok || !strings.Contains(refusal.Detail, want) {
		t.Fatalf("got %v for %q, want a refusal with %q", err, file, want)
	}
}

func TestEveryTruncationAndFlippedBitIsRefused(t *testing.T) {
	file := fileOf(sampleFrames())
	if summary, err := Verify(bytes.NewReader(file)); err != nil || summary.Records != 3 || summary.Bytes != int64(len(file)) {
		t.Fatalf("the whole file gave %+v, %v", summary, err)
	}
	for i := range file {
		if i > bytes.IndexByte(file, '\n') {
			wantRefusal(t, file[:i], "truncated")
		} else {
			wantRefusal(t, file[:i], "backup")
		}
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			wantRefusal(t, flipped, "backup")
		}
	}
	wantRefusal(t, append(file, '\n'), "follows its end")
	wantRefusal(t, bytes.Replace(file, []byte("format 1"), []byte("format 99"), 1), "run a newer Hailring")
}

func TestAWrongStructureIsRefusedDespiteItsChecksum(t *testing.T) {
	for want, change := range map[string]func([]frame) []frame{
		"header is wrong": func(f []frame) []frame { return f[1:] },
		"layer of fences": func(f []frame) []frame { f[1], f[2] = f[2], f[1]; return f },
		"out of order":    func(f []frame) []frame { return slices.Delete(f, 4, 5) },
		"wrong key":       func(f []frame) []frame { f[4].Page.Records[0].Key = []byte("\xffc"); return f }, // the roster's
		"too many":        func(f []frame) []frame { return append(f, f[5]) },
		"node 7 is down":  func(f []frame) []frame { return append(f[:4], frame{Failure: "node 7 is down"}) },
	} {
		wantRefusal(t, fileOf(change(sampleFrames())), want)
	}
}

func verifyBounded(t *testing.T, file []byte) {
	testkit.BoundedAllocation(t, len(file), func() {
		_, err := Verify(bytes.NewReader(file))
		if _, refused := errors.AsType[*fault.Error](err); err != nil && !refused {
			t.Fatalf("the error %q is not a refusal", err)
		}
	})
}

func FuzzFile(f *testing.F) {
	file := fileOf(sampleFrames())
	line := file[:bytes.IndexByte(file, '\n')+1]
	f.Add(file)
	f.Add(slices.Concat(line, []byte{0xFF, 0xFF, 0xFF, 0xFF}))
	f.Add(slices.Concat(line, []byte{0, 0, 0, 5}, binary.AppendUvarint(nil, 1<<31)))
	f.Fuzz(verifyBounded)
}

// FuzzFrame gets past the compression and the checksum, which stop most of FuzzFile's inputs.
func FuzzFrame(f *testing.F) {
	frames := sampleFrames()
	for i, sample := range frames {
		f.Add(uint8(i), wire.Marshal(sample))
	}
	f.Fuzz(func(t *testing.T, at uint8, data []byte) {
		var file bytes.Buffer
		w := newFrameWriter(&file, dispatch.Version1)
		for i, sample := range frames {
			if i == int(at)%len(frames) {
				_ = w.block(snappy.Encode(nil, data))
			} else {
				_ = w.write(sample)
			}
		}
		_ = w.finish()
		verifyBounded(t, file.Bytes())
	})
}
