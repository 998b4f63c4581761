package fare

import (
	"slices"

	"github.com/hailring/hailring/geo"
)

// standM is how far a car's fixes may stray while it stands at a stop.
const standM = 50

// Waiting is the price of a wait at one place.
type Waiting struct {
	FreeS     int64 `cbor:"1,keyasint,omitempty"`
	PerMinute int64 `cbor:"2,keyasint,omitempty"`
	// MaxS, if above 0, is the most that is charged for, after FreeS.
	MaxS int64 `cbor:"3,keyasint,omitempty"`
}

// charge prices waits, each with its own allowance. The Waiting may be nil.
func (w *Waiting) charge(waitsMs ...int64) int64 {
	if w == nil {
		return 0
	}
	var seconds int64
	for _, ms := range waitsMs {
		due := min(max(0, ms/1000-w.FreeS), maxDurationS)
		if w.MaxS > 0 {
			due = min(due, w.MaxS)
		}
		seconds += due
	}
	return mulDiv(w.PerMinute, seconds, 60)
}

// Extra is something that a driver may add to a fare, such as a toll.
type Extra struct {
	Name string `cbor:"1,keyasint"`
	// Max bounds a trip's amount, which is a multiple of Step if that is set.
	Max    int64 `cbor:"2,keyasint"`
	Step   int64 `cbor:"3,keyasint,omitempty"`
	Payee  Payee `cbor:"4,keyasint,omitempty"`
	Exempt bool  `cbor:"5,keyasint,omitempty"`
}

// Item is the extra on a fare.
func (e Extra) Item(amount int64) Item {
	return Item{Name: "extra:" + e.Name, Amount: amount, Payee: e.Payee, Exempt: e.Exempt}
}

// Incurred is what a trip has cost that no quote could know.
type Incurred struct {
	PickupWaitMs int64
	StopWaitsMs  []int64
	Extras       []Item
}

// With gives the terms for billing a trip that has incurred something.
func (t *Terms) With(incurred Incurred) *Terms {
	terms := *t
	terms.incurred = incurred
	return &terms
}

func (t *Terms) addIncurred(f *Fare) {
	f.merge(Item{Name: "waiting", Amount: t.PickupWaiting.charge(t.incurred.PickupWaitMs)})
	f.merge(Item{Name: "stop_waiting", Amount: t.StopWaiting.charge(t.incurred.StopWaitsMs...)})
	for _, extra := range t.incurred.Extras {
		f.merge(extra)
	}
}

// WaitedMs is how long the track shows the car at a point during a span.
func (t Track) WaitedMs(point geo.Point, during Span) int64 {
	return Length(t.within(AtM, point, during))
}

// Stood gives the times during a span at which the car stood at a stop. Driving up to it
// is not waiting, so they are those at the one spot where it spent most of its time.
func (t Track) Stood(stop geo.Point, during Span) []Span {
	var lats, lngs []float64
	for _, f := range t.Since(during.From) {
		if f.At <= during.To && f.DistanceM(stop) <= AtM {
			lats, lngs = append(lats, f.Point.Lat), append(lngs, f.Point.Lng)
		}
	}
	if len(lats) == 0 {
		return nil
	}
	slices.Sort(lats)
	slices.Sort(lngs)
	stood := t.within(standM, geo.Point{Lat: lats[len(lats)/2], Lng: lngs[len(lngs)/2]}, during)
	if Length(stood) < stopS*1000 { // it drove past
		return nil
	}
	return stood
}

// within gives the parts of a span for which a fix shows the car near a point.
func (t Track) within(radiusM float64, point geo.Point, during Span) (spans []Span) {
	for i, f := range t {
		shown := Span{max(f.At, during.From), min(f.At+fixLifeMs, during.To)}
		if i+1 < len(t) {
			shown.To = min(shown.To, t[i+1].At)
		}
		switch n := len(spans); {
		case shown.To <= shown.From || f.DistanceM(point) > radiusM:
		case n > 0 && spans[n-1].To == shown.From:
			spans[n-1].To = shown.To
		default:
			spans = append(spans, shown)
		}
	}
	return spans
}

// Length adds up spans, in milliseconds.
func Length(spans []Span) (ms int64) {
	for _, s := range spans {
		ms += s.To - s.From
	}
	return ms
}
