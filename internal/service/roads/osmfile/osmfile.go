// Package osmfile reads an OpenStreetMap extract into a street map. It takes PBF and
// XML, plain or compressed with gzip or bzip2, and tells them apart by their content.
package osmfile

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/schollz/progressbar/v3"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/base/fault"
)

const (
	// MaxBytes bounds a file as it is stored.
	MaxBytes = 1 << 30
	// MaxNodes bounds a file's nodes, whether or not they are on roads, since all are held until the ways are known.
	MaxNodes = 50_000_000

	maxUnpackedBytes = 16 * MaxBytes
	maxReferences    = 2 * MaxNodes // in ways and relations
	advice           = "cut the city out of it, for example with osmium extract"
)

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_map", format, args...)
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "map_too_large", "%s: %s", fmt.Sprintf(format, args...), advice)
}

var (
	errTooManyBytes  = tooLarge("the file is larger than %d MiB", MaxBytes>>20)
	errUnpacksTooFar = tooLarge("the file unpacks to more than %d GiB", maxUnpackedBytes>>30)
	errNotOSM        = invalid("the file is not an OpenStreetMap extract: give an .osm.pbf, .osm, .osm.gz or .osm.bz2")
)

// Open reads a file, and draws a progress bar unless progress is nil.
func Open(path string, progress io.Writer) (*road.Graph, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, fmt.Errorf("%s: %w", path, errTooManyBytes)
	}
	r := io.Reader(file)
	if progress != nil && info.Size() > 0 {
		bar := progressbar.NewOptions64(info.Size(), progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription("Reading the map"),
			progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
		defer bar.Close()
		r = io.TeeReader(file, bar)
	}
	g, err := Read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return g, nil
}

// Read reads an extract in one pass. What is wrong with the file is a *fault.Error, and an error of r's is returned as it is.
func Read(r io.Reader) (*road.Graph, error) {
	var e extract
	source := &bounded{r: r, left: MaxBytes, excess: errTooManyBytes}
	err := e.read(source)
	if source.err != nil {
		return nil, source.err
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return nil, refusal
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return nil, invalid("the file is cut off after %d bytes: download it again", MaxBytes-source.left)
	case err != nil:
		return nil, invalid("the file is damaged: %v", err)
	}
	g, err := e.builder.Build()
	switch {
	case errors.Is(err, road.ErrTooLarge):
		return nil, tooLarge("%v", err)
	case err != nil:
		return nil, invalid("%v among its %d nodes and %d ways", err, e.nodes, e.ways)
	}
	return g, nil
}

// extract counts the elements on their way to the builder.
type extract struct {
	builder                 road.Builder
	nodes, ways, references int
}

func (e *extract) addNode(id int64, p geo.Point, tags road.Tags) error {
	if e.nodes++; e.nodes > MaxNodes {
		return tooLarge("the file has more than %d nodes", MaxNodes)
	}
	if !p.Valid() {
		return invalid("node %d is not on Earth: its latitude is %v and its longitude %v", id, p.Lat, p.Lng)
	}
	e.builder.AddNode(id, p, tags)
	return nil
}

func (e *extract) addWay(id int64, nodes []int64, tags road.Tags) error {
	e.ways++
	e.builder.AddWay(id, nodes, tags)
	return e.refer(len(nodes))
}

func (e *extract) addRelation(members []road.Member, tags road.Tags) error {
	e.builder.AddRelation(members, tags)
	return e.refer(len(members))
}

func (e *extract) refer(count int) error {
	if e.references += 1 + count; e.references > maxReferences {
		return tooLarge("the file's ways and relations have more than %d members", maxReferences)
	}
	return nil
}

func (e *extract) read(source io.Reader) error {
	r := bufio.NewReaderSize(source, 1<<16)
	unpacked := &bounded{r: r, left: maxUnpackedBytes, excess: errUnpacksTooFar}
	switch start, _ := r.Peek(3); {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		var err error
		if unpacked.r, err = gzip.NewReader(r); err != nil {
			return err
		}
	case bytes.HasPrefix(start, []byte("BZh")):
		unpacked.r = bzip2.NewReader(r)
	}
	content := bufio.NewReaderSize(unpacked, 1<<16)
	start, _ := content.Peek(512)
	switch text := bytes.TrimLeft(start, "\ufeff \t\r\n"); {
	case unpacked.err != nil:
		return unpacked.err
	case len(text) == 0:
		return invalid("the file is empty")
	case text[0] == '<':
		return e.readXML(content)
	case bytes.HasPrefix(start, []byte{0, 0}) && (len(start) < 16 || bytes.Contains(start, []byte(headerBlock))):
		return e.readPBF(content)
	}
	return errNotOSM
}

// bounded fails past a number of bytes, and remembers any failure, which a decoder might disguise.
type bounded struct {
	r           io.Reader
	left        int64
	excess, err error
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		err = b.excess
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
