package outbox

import "github.com/hailring/hailring/internal/state/partition"

// These bound one delivery, and so one Raft entry. If that is still too many
// bytes, the worker sends fewer.
const (
	maxBatchMessages    = 256
	maxDeliveryMessages = 2048
)

// Exchange is one delivery to one destination. It is the whole protocol, with
// no goroutine, clock or transport: Gather, propose partition.DeliverCommand at
// the destination, and hand the reply to Settle. An exchange may be lost,
// repeated or overtaken at any step, and any replica may start one.
type Exchange struct {
	To      int
	Batches []partition.Batch
	sources map[int]*partition.Machine
}

// Gather collects what the sources have waiting for a destination. The earlier
// sources go first if there is too much. It returns nil if there is nothing.
func Gather(sources []*partition.Machine, to int) *Exchange {
	var e *Exchange
	room := maxDeliveryMessages
	for _, source := range sources {
		batch := source.Undelivered(to, min(room, maxBatchMessages))
		if len(batch.Messages) == 0 {
			continue
		}
		if e == nil {
			e = &Exchange{To: to, sources: map[int]*partition.Machine{}}
		}
		e.Batches = append(e.Batches, batch)
		e.sources[batch.Source] = source
		room -= len(batch.Messages)
	}
	return e
}

// keepFirst leaves all but the first messages for a later exchange, and returns how many it kept.
func (e *Exchange) keepFirst(most int) (kept int) {
	for i := range e.Batches {
		batch := &e.Batches[i]
		batch.Messages = batch.Messages[:min(len(batch.Messages), most-kept)]
		if kept += len(batch.Messages); kept == most {
			e.Batches = e.Batches[:i+1]
			break
		}
	}
	return kept
}

// Settle tells each source how far the destination has got, and reports whether
// it took everything that was sent.
func (e *Exchange) Settle(received []partition.Mark) bool {
	complete := len(received) == len(e.Batches)
	for i, mark := range received[:min(len(received), len(e.Batches))] {
		batch := e.Batches[i]
		e.sources[batch.Source].MarkDelivered(e.To, mark.Seq)
		complete = complete && mark.Seq >= batch.FirstSeq+uint64(len(batch.Messages))-1
	}
	return complete
}
