package browsertest

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// Pixel is an x and a y in the window.
type Pixel [2]float64

// Plus is a pixel so far right and down.
func (p Pixel) Plus(x, y float64) Pixel { return Pixel{p[0] + x, p[1] + y} }

// Middle is that of an element, once there is one and it has been scrolled to.
func (p *Page) Middle(selector string) Pixel {
	p.t.Helper()
	p.Await(fmt.Sprintf("document.querySelector(%q).checkVisibility()", selector))
	return Eval[Pixel](p, fmt.Sprintf(`(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%q))`, selector))
}

// UseMap makes the console's map the variable liveMap, until the next reload.
func (p *Page) UseMap() {
	p.t.Helper()
	p.Await(`(window.loading ??= import("./console/map/map.js").then(m => window.liveMap = m.map)) && window.liveMap`)
}

// OnMap is where the map shows a point. It needs UseMap.
func (p *Page) OnMap(lat, lng float64) Pixel {
	p.t.Helper()
	return Eval[Pixel](p, fmt.Sprintf(`(([x, y], box) => [x + box.x, y + box.y])(liveMap.camera.screen({lat: %v, lng: %v}), document.querySelector("#map").getBoundingClientRect())`, lat, lng))
}

// stamp dates a gesture's events, so that a slow machine cannot pull a double click apart.
func stamp(at time.Time) input.TimeSinceEpoch {
	return input.TimeSinceEpoch(float64(at.UnixMicro()) / 1e6)
}

// Click presses the mouse's button at a pixel: once, or twice for a double click. between runs after the first.
func (p *Page) Click(at Pixel, times int, between ...func()) {
	p.t.Helper()
	now := stamp(time.Now())
	for n := 1; n <= times; n++ {
		for _, kind := range []input.DispatchMouseEventType{chromedp.MousePressed, chromedp.MouseReleased} {
			p.Do(chromedp.MouseEvent(kind, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(n), func(e *input.DispatchMouseEventParams) { e.Timestamp = now }))
		}
		for ; len(between) > 0; between = between[1:] {
			between[0]()
		}
	}
}

// Touch puts fingers down at the first pixels, moves them through the others, and lifts them.
func (p *Page) Touch(path ...[]Pixel) {
	p.t.Helper()
	p.touch(time.Now(), path)
}

// DoubleTap taps twice at one pixel.
func (p *Page) DoubleTap(at Pixel) {
	p.t.Helper()
	now := time.Now()
	p.touch(now, [][]Pixel{{at}})
	p.touch(now, [][]Pixel{{at}})
}

func (p *Page) touch(at time.Time, path [][]Pixel) {
	p.t.Helper()
	for i, fingers := range append(path, nil) {
		event := input.DispatchTouchEventParams{Type: input.DispatchTouchEventTypeTouchMove, TouchPoints: []*input.TouchPoint{}, Timestamp: stamp(at)}
		if i == 0 {
			event.Type = input.DispatchTouchEventTypeTouchStart
		} else if fingers == nil {
			event.Type = input.DispatchTouchEventTypeTouchEnd
		}
		for id, finger := range fingers {
			event.TouchPoints = append(event.TouchPoints, &input.TouchPoint{X: finger[0], Y: finger[1], ID: new(float64(id))})
		}
		p.Do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
			_, err := cdp.Call(ctx, target, input.DispatchTouchEvent, event)
			return err
		}))
	}
}

// Wheel turns the mouse's wheel over an element, and waits until the page has seen it.
func (p *Page) Wheel(selector string) {
	p.t.Helper()
	at := p.Middle(selector)
	p.Await(fmt.Sprintf(`(window.wheeled = false, document.querySelector(%q).addEventListener("wheel", () => { window.wheeled = true; }, {once: true, passive: false}), true)`, selector))
	p.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseWheel, at[0], at[1], func(e *input.DispatchMouseEventParams) {
		e.DeltaX, e.DeltaY = 1, -100 // Chromium wants both, and a zero is not sent
	}))
	p.Await("window.wheeled")
}
