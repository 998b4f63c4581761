package partition

import (
	"encoding/base32"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/ring"
)

// idEncoding is URL-safe, and sorts as the bytes do.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// TripID is what a trip's id says. As text it is 24 characters that sort by time.
type TripID struct {
	TimeMs    int64  // 48 bits
	Partition int    // where the trip lives; 10 bits
	Home      int    // the rider's home; 10 bits
	Region    int    // a RegionTag; 6 bits above each of those two
	Random    uint64 // 40 bits
}

const (
	idBytes       = 15
	partitionBits = 10
	halfTagBits   = 16 - partitionBits
)

// RegionTag stands for a region's name in a trip's id. Only no name gives 0.
func RegionTag(name string) int {
	if name == "" {
		return 0
	}
	return 1 + int(xxhash.Sum64String(name)%(1<<(2*halfTagBits)-1))
}

// MayBeOf reports whether the trip could be that of the region with this name, which may be empty.
func (id TripID) MayBeOf(region string) bool { return id.Region == 0 || id.Region == RegionTag(region) }

func (id TripID) String() string {
	b := make([]byte, 0, idBytes+1)
	b = binary.BigEndian.AppendUint64(b, uint64(id.TimeMs)<<16|uint64(id.Region>>halfTagBits<<partitionBits|id.Partition))
	b = binary.BigEndian.AppendUint64(b, uint64(id.Region<<partitionBits|id.Home)<<48|id.Random<<24>>16)
	return idEncoding.EncodeToString(b[:idBytes])
}

// ParseTripID reads an id, and reports whether a cluster with this many
// partitions could have made it.
func ParseTripID(text string, partitions int) (TripID, bool) {
	if len(text) != idEncoding.EncodedLen(idBytes) {
		return TripID{}, false
	}
	var b [idBytes + 1]byte
	if n, err := idEncoding.Decode(b[:], []byte(text)); err != nil || n != idBytes {
		return TripID{}, false
	}
	high, low := binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
	first, second := int(high&0xFFFF), int(low>>48)
	id := TripID{
		TimeMs: int64(high >> 16), Partition: first % (1 << partitionBits), Home: second % (1 << partitionBits),
		Region: first>>partitionBits<<halfTagBits | second>>partitionBits, Random: low << 16 >> 24,
	}
	return id, id.Partition < partitions && id.Home < partitions
}

// destination is the partition that a message goes to.
func destination(m dispatch.Message, partitions int) (int, bool) {
	return Place(m.Home(), m.TripID, partitions)
}

// Place is the partition of a home or, with none, of a trip whose id is valid.
func Place(home, tripID string, partitions int) (int, bool) {
	if home != "" {
		return ring.Partition(home, partitions), true
	}
	id, ok := ParseTripID(tripID, partitions)
	return id.Partition, ok
}
