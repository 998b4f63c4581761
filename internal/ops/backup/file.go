package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/snappy"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/catalog"
)

// A file is its format line, then frames, then a length of 0 and the SHA-256 of
// all before it. A frame is a 4-byte length and that much Snappy-compressed CBOR.
// A format is numbered as the cluster's version is.
// The header comes first, then each layer's and each blob's chunks, then each partition's pages.
const (
	formatLine = "hailring backup format %d\n"
	// maxFrameBytes leaves room for a page that ends in the largest record.
	maxFrameBytes = 12 << 20
	// maxExpansion is more than Snappy can reach.
	maxExpansion = 32
)

// frame has exactly one field set.
type frame struct {
	Header *header `cbor:"1,keyasint,omitempty"`
	Chunk  []byte  `cbor:"2,keyasint,omitempty"`
	Page   *page   `cbor:"3,keyasint,omitempty"`
	// Failure ends a backup that could not be finished, after its HTTP status was sent.
	Failure string `cbor:"4,keyasint,omitempty"`
}

type header struct {
	Cluster    string          `cbor:"1,keyasint"`
	TakenAt    int64           `cbor:"2,keyasint"`
	Partitions int             `cbor:"3,keyasint"`
	Policy     catalog.Policy  `cbor:"4,keyasint"`
	Layers     []catalog.Layer `cbor:"5,keyasint,omitempty"`
	Blobs      []catalog.Blob  `cbor:"6,keyasint,omitempty"`
}

// page is a run of one partition's records, in order of key.
type page struct {
	Partition int      `cbor:"1,keyasint"`
	Records   []record `cbor:"2,keyasint,omitempty"`
	Last      bool     `cbor:"3,keyasint,omitempty"`
}

type record struct {
	_          struct{} `cbor:",toarray"`
	Key, Value []byte
}

// digest is a file's checksum, and so its identity.
type digest [sha256.Size]byte

type frameWriter struct {
	out *bufio.Writer // keeps its first error
	sum hash.Hash
}

func newFrameWriter(out io.Writer, format dispatch.Version) *frameWriter {
	w := &frameWriter{sum: sha256.New()}
	w.out = bufio.NewWriter(io.MultiWriter(out, w.sum))
	fmt.Fprintf(w.out, formatLine, format)
	return w
}

func (w *frameWriter) write(f frame) error { return w.block(snappy.Encode(nil, wire.Marshal(f))) }

func (w *frameWriter) block(data []byte) error {
	_, _ = w.out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(data))))
	_, _ = w.out.Write(data)
	return w.out.Flush()
}

func (w *frameWriter) finish() error {
	_ = w.block(nil)
	_, _ = w.out.Write(w.sum.Sum(nil))
	return w.out.Flush()
}

type frameReader struct {
	in     *bufio.Reader
	sum    hash.Hash
	bytes  int64
	format dispatch.Version
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_backup", format, args...)
}

func (r *frameReader) damaged(how string) error {
	return invalid("the backup is damaged before byte %d: %s", r.bytes, how)
}

func openFrames(in io.Reader) (*frameReader, error) {
	r := &frameReader{in: bufio.NewReader(in), sum: sha256.New()}
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	var found int
	_, _ = fmt.Sscanf(string(line), formatLine, &found) // compared below
	switch {
	case len(line) == 0:
		return nil, invalid("the backup is empty")
	case found < 1 || string(line) != fmt.Sprintf(formatLine, found):
		return nil, invalid("this is not a Hailring backup; if it has been compressed or encrypted, undo that first")
	case found > int(dispatch.Newest):
		return nil, invalid("the backup has format %d and this build reads up to format %d: run a newer Hailring", found, dispatch.Newest)
	}
	r.sum.Write(line)
	r.bytes, r.format = int64(len(line)), dispatch.Version(found)
	return r, nil
}

func (r *frameReader) take(count int) ([]byte, error) {
	data := make([]byte, count)
	n, err := io.ReadFull(r.in, data)
	r.sum.Write(data)
	r.bytes += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = invalid("the backup is truncated: it breaks off after %d bytes", r.bytes)
	}
	return data, err
}

func (r *frameReader) block() ([]byte, error) {
	prefix, err := r.take(4)
	if err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(prefix)
	if length > maxFrameBytes {
		return nil, r.damaged("a part is too long")
	}
	return r.take(int(length))
}

func (r *frameReader) next() (frame, error) {
	block, err := r.block()
	if err != nil {
		return frame{}, err
	}
	if size, err := snappy.DecodedLen(block); err != nil || size > min(maxFrameBytes, maxExpansion*len(block)) {
		return frame{}, r.damaged("a part has a wrong length")
	}
	data, err := snappy.Decode(nil, block)
	if err != nil {
		return frame{}, r.damaged("a part does not decompress")
	}
	f, err := wire.Unmarshal[frame](data)
	if err != nil {
		return frame{}, r.damaged("a part does not decode")
	}
	if f.Failure != "" {
		return frame{}, invalid("the backup was not finished: %.300q", f.Failure)
	}
	return f, nil
}

// finish reads the end of the file, and gives its checksum if that is right.
func (r *frameReader) finish() (digest, error) {
	block, err := r.block()
	if err != nil {
		return digest{}, err
	}
	if len(block) > 0 {
		return digest{}, r.damaged("it has a part too many")
	}
	sum := r.sum.Sum(nil)
	stored, err := r.take(len(sum))
	if err != nil {
		return digest{}, err
	}
	if !bytes.Equal(stored, sum) {
		return digest{}, invalid("the backup is damaged: it does not match its checksum")
	}
	if _, err = r.in.ReadByte(); err == nil {
		return digest{}, invalid("the backup is damaged: something follows its end at byte %d", r.bytes)
	} else if !errors.Is(err, io.EOF) {
		return digest{}, err
	}
	return digest(sum), nil
}
