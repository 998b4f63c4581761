package partition

import (
	"cmp"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// draft is the dispatch.Store: what commands have changed since the last
// Published, laid over memory and disk. However often a record changes, it is
// encoded once per Flush.
type draft struct {
	*records
	machine *Machine
	// err is the first failure. The rules cannot handle one, so Apply reports it
	// afterwards, which stops the node before anything is written.
	err   error
	clock clock
	links map[int]*link // all of them, by the other partition
	books books
	// lastFinished is nil until lastFinishedID has looked.
	lastFinished *string
	coverage     coverage
	region       string

	erasing  *erasing // replaced at each change
	seal     Seal
	feed     Feed
	changes  ChangeMark
	relinked map[int]uint64 // changed links, with what had been trimmed before
	batch
}

// batch is what Published discards.
type batch struct {
	airports  map[string]queueChanges
	outgoing  []outgoing
	events    []Event // the last of them is feed.Head
	postings  []fare.Posting
	stretches []storedStretch
	indexed   [][]byte // keys
	cursors   []Cursor
	rewrites  []func(replica.Writer) // a sweep's, in order
	moves     map[string]move        // in the change feed, by record
	expiry    expiryDraft
	recovery  recoveryDraft

	summarized      []*dispatch.Trip // a later one replaces an earlier
	coverageChanged bool
	stripeCursor    *StripeCursor
	regionCursors   []RegionCursor
}

// renew empties a map. A large one is replaced, since it would stay as large, and
// as slow to range over, as the biggest batch ever made it.
func renew[K comparable, V any](m *map[K]V) {
	const small = 8
	if len(*m) > small {
		*m = map[K]V{}
	}
	clear(*m)
}

func (d *draft) fail(err error) { d.err = cmp.Or(d.err, err) }

// lastFinishedID is the highest id among the finished trips on disk.
func (d *draft) lastFinishedID() string {
	if d.lastFinished == nil {
		d.lastFinished = new("")
		d.fail(d.machine.disk.ScanBack([]byte{keyFinishedTrip}, []byte{keyFinishedTrip + 1}, func(key, _ []byte) bool {
			*d.lastFinished = string(key[1:])
			return false
		}))
	}
	return *d.lastFinished
}
