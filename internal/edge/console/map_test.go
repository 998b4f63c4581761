package console_test

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// pixels is an expression for how many of a canvas's pixels pass a test of r, g, b and a.
func pixels(canvas, test string) string {
	return fmt.Sprintf(`(({width, height}, context) => {
		const {data} = context.getImageData(0, 0, width, height);
		let count = 0;
		for (let i = 0; i < data.length; i += 4) {
			const r = data[i], g = data[i + 1], b = data[i + 2], a = data[i + 3];
			if (%s) count++;
		}
		return count;
	})(document.querySelector(%[2]q), document.querySelector(%[2]q).getContext("2d"))`, test, canvas)
}

// painted is the same for those that have one of the style sheet's colours.
func painted(canvas, tone string) string {
	return fmt.Sprintf(`(probe => {
		probe.style.color = "var(--%s)";
		const want = getComputedStyle(document.body.appendChild(probe)).color.match(/\d+/g).map(Number);
		probe.remove();
		return %s;
	})(document.createElement("i"))`, tone, pixels(canvas, "a === 255 && r === want[0] && g === want[1] && b === want[2]"))
}

func (d desk) putFences(layer string, features ...string) {
	must(d.api.PutFences(d.t.Context(), layer, []byte(`{"type": "FeatureCollection", "features": [`+strings.Join(features, ",")+`]}`), client.FenceOptions{}))
}

func circle(id, name string, at client.Point, radiusM int) string {
	return fmt.Sprintf(`{"type": "Feature", "id": %q, "properties": {"name": %q, "radius_m": %d}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`, id, name, radiusM, at.Lng, at.Lat)
}

func (d desk) zoom() float64 { return browsertest.Eval[float64](d.Page, "liveMap.camera.zoom") }

func (d desk) awaitTown() {
	d.t.Helper()
	d.Await(fmt.Sprintf("liveMap.camera.zoom > 9 && liveMap.camera.sees({lat: %v, lng: %v})", town.Lat, town.Lng))
}

// awaitName waits for a name to be written on the canvas under the cars, and gives the place.
func (d desk) awaitName(name string) (at client.Point) {
	d.t.Helper()
	d.Await(`(g => {
		window.written = {};
		g.fillText = function (text, ...at) {
			const {e, f} = this.getTransform();
			written[text] = liveMap.camera.pointAt(e / devicePixelRatio, f / devicePixelRatio);
			CanvasRenderingContext2D.prototype.fillText.call(this, text, ...at);
		};
		return liveMap.repaint() ?? true;
	})(document.querySelector("#ground").getContext("2d"))`)
	d.Await(fmt.Sprintf("written[%q]", name))
	return browsertest.Eval[client.Point](d.Page, fmt.Sprintf("written[%q]", name))
}

func (d desk) lookAtFences() {
	d.putFences("cities", circle("0301", "Sankt Olav", town, 9000))
	d.putFences("airports", circle("OLV", "Fornebu", client.Point{Lat: town.Lat - 0.03, Lng: town.Lng - 0.08}, 100))
	// The middle of its bounds is in the sea: it is bent round a bay, and has an island beyond the antimeridian.
	d.putFences("countries", `{"type": "Feature", "id": "bent", "properties": {"name": "Bent"}, "geometry": {"type": "MultiPolygon", "coordinates": [
		[[[30, 0], [100, 0], [100, 12], [55, 12], [55, 38], [100, 38], [100, 50], [30, 50], [30, 0]]], [[[-179, 40], [-175, 40], [-175, 44], [-179, 40]]]]}}`)
	d.AwaitText("#map-note", "No driver is reporting")
	d.Press("#fit")
	d.awaitTown()
	d.awaitName("FORNEBU")

	d.Type("#map", strings.Repeat("-", 20))
	if zones := must(d.api.Locate(d.t.Context(), d.awaitName("BENT"))).Zones; len(zones) != 1 || zones[0].ID != "bent" {
		d.t.Errorf("the name is written in %+v", zones)
	}
}

func (d desk) pickDrivers() {
	must(d.api.PutProfile(d.t.Context(), client.ByDriver, "car-0", client.ProfileUpdate{Name: new("Ann " + markup)}))
	for i := range 7 {
		d.park(fmt.Sprint("car-", i), client.Point{Lat: town.Lat + 0.01*float64(i), Lng: town.Lng})
	}
	d.Press("#fit")
	d.awaitTown()
	lookAt := func(lat float64) {
		d.Await(fmt.Sprintf(`(liveMap.reveal([{lat: %v, lng: %v}, {lat: %[1]v, lng: %[2]v}], true), true)`, lat, town.Lng))
	}
	lookAt(town.Lat)
	d.Type("#map", "--")
	d.AwaitText("#in-view", "2 of 7 drivers in view")
	d.AwaitText(`[data-count="available"] dd`, "7")

	d.Type("#map", "\r")
	d.AwaitText("#tip", "Ann "+markup+" · car-0 · available")
	d.Type("#map", "n")
	d.Await(`document.querySelector("#tip").textContent.includes("car-1")`)
	d.Type("#map", kb.Escape)

	before := d.zoom()
	d.clickAt(town, 2)
	d.Await(fmt.Sprintf("Math.abs(liveMap.camera.zoom - %v) < 0.01", before+1))

	d.Do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
	defer d.Do(browsertest.Desktop)
	d.Await("liveMap.camera.width === 360")
	middle := d.Middle("#map")
	before = d.zoom()
	d.Touch([]browsertest.Pixel{middle.Plus(-80, 0), middle.Plus(80, 0)}, []browsertest.Pixel{middle.Plus(-20, 0), middle.Plus(20, 0)})
	d.Await(fmt.Sprintf("liveMap.camera.zoom < %v", before-1.5))
	before = d.zoom()
	d.DoubleTap(middle.Plus(-90, 60))
	d.Await(fmt.Sprintf("Math.abs(liveMap.camera.zoom - %v) < 0.01", before+1))

	lookAt(town.Lat + 0.02)
	d.Await(fmt.Sprintf(`new Promise(requestAnimationFrame).then(() => {
		const [x, y] = liveMap.camera.screen({lat: %v, lng: %v});
		window.carDrawn = document.querySelector("#map").getContext("2d").getImageData(x, y, 1, 1).data[3] > 0;
	}) && window.carDrawn`, town.Lat+0.02, town.Lng))
	finger := d.OnMap(town.Lat+0.02, town.Lng).Plus(12, 9)
	d.Touch([]browsertest.Pixel{finger}, []browsertest.Pixel{finger.Plus(3, 3)})
	d.AwaitText("#tip", "car-2 · available")
	d.Touch([]browsertest.Pixel{d.Middle("#tip a")})
	d.AwaitText("#detail h2", "car-2")
	d.visit("desk")
	lookAt(town.Lat)
}

func (d desk) setTiles() {
	var asked atomic.Int64
	tiles := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) <= 4 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		tile := image.NewRGBA(image.Rect(0, 0, 1, 1))
		tile.Set(0, 0, color.RGBA{B: 255, A: 255})
		_ = png.Encode(w, tile)
	}))
	defer tiles.Close()
	d.visit("settings")
	d.Fill(`[name="tile_attribution"]`, markup)
	d.Fill(`[name="tile_url"]`, tiles.URL)
	d.Press("#settings .primary")
	d.AwaitText("#settings-note", "{z}/{x}/{y}")
	d.Fill(`[name="tile_url"]`, tiles.URL+"/{z}/{x}/{y}.png")
	d.Press("#settings .primary")
	d.AwaitText("#credit", markup)

	// Tiles of another origin make a canvas unreadable, so the screen is read.
	d.visit("desk")
	at := d.Middle("#map")
	testkit.Await(d.t, "tiles all over the map, with those that failed at first", func() bool {
		screen, bare := d.Screenshot(), 0
		for i := range 400 {
			if r, _, b, _ := screen.At(int(at[0])-380+40*(i%20), int(at[1])-200+20*(i/20)).RGBA(); b < r*3/2 {
				bare++
			}
		}
		return bare < 12 && asked.Load() > 4 // a few are under cars and names
	})
}

func (d desk) watchACrowdFallSilent() {
	ctx := d.t.Context()
	fixes := make([]client.DriverFix, 2000)
	for i := range fixes {
		fixes[i] = client.DriverFix{DriverID: fmt.Sprint("crowd-", i), Fix: client.Fix{Lat: town.Lat + float64(i/50)/1000, Lng: town.Lng + float64(i%50)/1000}}
	}
	must(d.api.Heartbeats(ctx, fixes))
	d.Press("#fit")
	d.Await(painted("#map", "available") + " >= 2000 * 7")

	trip, driver := d.start(plainRide)
	must(d.api.PatchSettings(ctx, client.SettingsPatch{PositionTTLS: new(0.1)}))
	d.AwaitText("#map-note", "No driver is reporting a position now")
	d.visit("trips")
	d.visit("desk")
	d.AwaitText(`[data-section="the stuck trips"]`, "Driver silent")
	d.Press(`[data-section="the stuck trips"] a`)
	d.AwaitText("#detail", trip.ID)
	d.AwaitText("#detail .banner", "The driver, "+driver.DriverID+", is silent")
	must(d.api.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByOperator}))
	d.Press("#fit")
	d.awaitTown()
}
