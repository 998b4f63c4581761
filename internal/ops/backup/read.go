package backup

import (
	"bytes"
	"crypto/sha256"
	"io"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/blob"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/cluster/replica"
	"github.com/hailring/hailring/internal/state/partition"
)

// Summary describes a whole and undamaged backup.
type Summary struct {
	client.BackupInfo
	checksum digest
	format   dispatch.Version
	blobs    int
}

// visitor is handed a backup's parts in order. Any of its functions may be nil.
type visitor struct {
	header func(*header) error
	layer  func(layer catalog.Layer, data []byte) error
	blob   func(name string, data []byte) error
	page   func(*page) error
}

// Verify reads a backup to its end. A fault.Error says what is wrong with it.
func Verify(in io.Reader) (Summary, error) { return read(in, visitor{}) }

// read checks the file's checksum last, so a visitor that changes anything needs
// a file that has been read before.
func read(in io.Reader, visit visitor) (Summary, error) {
	r, err := openFrames(in)
	if err != nil {
		return Summary{}, err
	}
	first, err := r.next()
	if err != nil {
		return Summary{}, err
	}
	h := first.Header
	if h == nil || h.Partitions < 1 || h.Partitions > replica.MaxPartitions || len(h.Layers) > catalog.MaxLayers || len(h.Blobs) > catalog.MaxBlobs {
		return Summary{}, r.damaged("its header is wrong")
	}
	if visit.header != nil {
		if err := visit.header(h); err != nil {
			return Summary{}, err
		}
	}
	for _, layer := range h.Layers {
		data, err := readChunks(r, layer.Chunks, layer.Checksum, "a layer of fences", visit.layer != nil)
		if err == nil && visit.layer != nil {
			err = visit.layer(layer, data)
		}
		if err != nil {
			return Summary{}, err
		}
	}
	for _, listed := range h.Blobs {
		data, err := readChunks(r, (listed.Bytes+blob.PartBytes-1)/blob.PartBytes, listed.Checksum, "a map", visit.blob != nil)
		if err == nil && visit.blob != nil {
			err = visit.blob(listed.Name, data)
		}
		if err != nil {
			return Summary{}, err
		}
	}
	summary := Summary{BackupInfo: client.BackupInfo{ClusterID: h.Cluster, TakenAt: time.UnixMilli(h.TakenAt).UTC(), Partitions: h.Partitions}}
	for p := range h.Partitions {
		count, err := readPartition(r, p, visit)
		if err != nil {
			return Summary{}, err
		}
		summary.Records += count
	}
	summary.checksum, err = r.finish()
	summary.Bytes, summary.format, summary.blobs = r.bytes, r.format, len(h.Blobs)
	return summary, err
}

// readChunks checks a run of chunks, and joins them if they are to be kept.
func readChunks(r *frameReader, count int, checksum digest, what string, keep bool) (data []byte, err error) {
	sum := sha256.New()
	for range count {
		f, err := r.next()
		if err != nil {
			return nil, err
		}
		sum.Write(f.Chunk)
		if keep {
			data = append(data, f.Chunk...)
		}
	}
	if digest(sum.Sum(nil)) != checksum {
		return nil, r.damaged(what + " does not match its checksum")
	}
	return data, nil
}

func readPartition(r *frameReader, p int, visit visitor) (records int64, err error) {
	var previous []byte
	for last := false; !last; {
		f, err := r.next()
		if err != nil {
			return 0, err
		}
		if f.Page == nil || f.Page.Partition != p {
			return 0, r.damaged("its parts are out of order")
		}
		for _, record := range f.Page.Records {
			if bytes.Compare(record.Key, previous) <= 0 || record.Key[0] >= partition.KeysEnd {
				return 0, r.damaged("a record has a wrong key")
			}
			previous = record.Key
		}
		records, last = records+int64(len(f.Page.Records)), f.Page.Last
		if visit.page != nil {
			if err := visit.page(f.Page); err != nil {
				return 0, err
			}
		}
	}
	return records, nil
}
