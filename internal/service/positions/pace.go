package positions

const (
	// JitterMs is how much the lag of fixes varies when each is sent as it is taken.
	JitterMs = 1500
	// A run is steady once it has lasted steadyMs. One wait counts for at most
	// half of that, so it takes three fixes.
	steadyMs = 5000
	// A phone that takes fixes less often than it reports sends some of them up to this late.
	maxFixIntervalMs = 10_000
)

// Pace follows a run of fixes that advance in real time: each arrives as long
// after its date as the first did. Stored fixes come faster, and repeats stand still.
type Pace struct {
	lagMs    int32 // cut short, since it is only compared
	lastedMs uint16
}

// Add takes a fix that arrived lagMs after its date, and waitMs after the one before.
func (p *Pace) Add(lagMs, waitMs int64) {
	drift := int32(lagMs) - p.lagMs
	if p.lastedMs > 0 && !p.Steady() && drift > JitterMs && drift <= maxFixIntervalMs {
		return // it neither adds to the run nor ends it
	}
	if p.lastedMs == 0 || drift > JitterMs || drift < -JitterMs {
		*p = Pace{lagMs: int32(lagMs), lastedMs: 1}
		return
	}
	p.lastedMs = min(p.lastedMs+uint16(min(max(waitMs, 1), steadyMs/2)), steadyMs)
}

// Began reports whether the run has only its first fix.
func (p *Pace) Began() bool { return p.lastedMs == 1 }

// Steady reports whether the run is long enough to show the phone's clock.
func (p *Pace) Steady() bool { return p.lastedMs == steadyMs }
