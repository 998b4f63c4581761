package partition

import (
	"cmp"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// maxRestarted bounds the trips in one dispatch.SetBack.
const maxRestarted = 4096

// clock is a partition's time.
type clock struct {
	now     int64
	setBack setBack
}

// setBack says when the time was last set back, and the furthest that it has been ahead.
type setBack struct {
	At       int64 `cbor:"1,keyasint"`
	Furthest int64 `cbor:"2,keyasint"`
}

func (d *draft) Clock() int64 { return d.clock.now }

func (d *draft) SetClock(now int64) {
	if now < d.clock.now {
		d.clock.setBack = setBack{At: now, Furthest: max(d.clock.now, d.clock.setBack.Furthest)}
		for class := range retentions {
			d.machine.prunedTo[class].Store(0)
		}
	}
	d.clock.now = now
}

func (d *draft) flushClock(w replica.Writer) {
	if d.clock.now != d.machine.clock.now {
		setLater(w, []byte{keyClock}, false, d.clock.now)
	}
	if d.clock.setBack != d.machine.clock.setBack {
		w.Set([]byte{keySetBack}, wire.Marshal(d.clock.setBack))
	}
}

func (m *Machine) loadClock() error {
	err := cmp.Or(
		readAll(m.disk, keyClock, func(now *int64) { m.clock.now = *now }),
		readAll(m.disk, keySetBack, func(b *setBack) { m.clock.setBack = *b }),
	)
	m.draft.clock = m.clock
	return err
}

// Clock is the time of the partition's latest command.
func (m *Machine) Clock() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.clock.now
}

// SetBackCommand encodes one bounded step of undoing what a clock that was ahead
// has left, or returns nil if it has left nothing.
func (m *Machine) SetBackCommand(now int64, version dispatch.Version) []byte {
	var b dispatch.SetBack
	trips, clock := m.OpenTrips()
	for _, t := range trips {
		if t.TimerAhead(max(now, min(clock, now+dispatch.MaxAheadMs))) && len(b.Trips) < maxRestarted {
			b.Trips = append(b.Trips, t.ID)
		}
	}
	if version < dispatch.Version2 || b.Trips == nil && !dispatch.Ahead(clock, now) {
		return nil
	}
	return Command(dispatch.Command{At: now, Version: version, SetBack: &b})
}

// misdated gives the times, after from and up to to, of what has expired although
// it is dated in the future. All that is older than the last set-back, so it
// expires when that does.
func (m *Machine) misdated(cutoff, now int64) (from, to int64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if cutoff < m.clock.setBack.At {
		return 0, 0
	}
	return max(now, m.clock.now) + dispatch.MaxAheadMs, m.clock.setBack.Furthest
}
