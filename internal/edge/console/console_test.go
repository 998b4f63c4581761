package console_test

import (
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testnode"
)

// markup is an id that would make an element if the page took it for HTML.
const markup = `<img class=injected src=x>`

var town = client.Point{Lat: 59.91, Lng: 10.75}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shift is an operator at the console of a node with a secret.
type shift struct {
	*browsertest.Page
	t   *testing.T
	api *client.Client
}

// TestAnOperatorsShift goes by the keyboard alone. Each step builds on the last.
func TestAnOperatorsShift(t *testing.T) {
	shared := must(auth.ParseSecret(auth.GenerateSecret()))
	tokenOf := func(role auth.Role) string {
		return must(auth.Sign(shared.TokenKeys()[0], auth.Caller{Role: role}, time.Now().Add(time.Hour)))
	}
	cluster := testnode.New(t, func(_ int, c *node.Config) { c.Dev, c.Secret = true, shared })
	cluster.Add()
	api := must(client.New(client.Config{URLs: cluster.URLs(), Token: tokenOf(auth.Operator)}))
	defer api.Close()
	must(api.PatchSettings(t.Context(), client.SettingsPatch{PositionTTLS: new(3600.0), OfferTimeoutS: new(3600.0)}))
	must(api.PutTariff(t.Context(), "default", client.Tariff{Currency: "USD", TimeZone: "UTC", Base: 1250}))
	s := shift{Page: browsertest.Open(t, cluster.URLs()[0]), t: t, api: api}

	s.Type("#token", "not.a.token\r")
	s.AwaitText("#sign-in-error", "token")
	s.Type("#token", tokenOf(auth.Backend)+"\r")
	s.AwaitText("#sign-in-error", "not an operator")
	s.Type("#token", " Bearer "+tokenOf(auth.Operator)+"\r")
	s.AwaitText("#health", "Healthy")
	s.AwaitText("#nodes", "Leads 64")
	s.AwaitText("#map-note", "No driver has reported")

	s.followATrip()
	s.setTiles()
	s.watchACrowd()

	s.Do(chromedp.EmulateViewport(360, 740))
	for _, panel := range []string{"trips", "settings", "cluster"} {
		s.Press(`nav a[href="#` + panel + `"]`)
		s.Await(fmt.Sprintf(`document.querySelector("#panel-%s").checkVisibility() && document.documentElement.scrollWidth <= 360`, panel))
	}

	cluster.Stop(0)
	s.AwaitText("#lost", "Lost contact")
}

func (s shift) followATrip() {
	ctx, driver := s.t.Context(), client.DriverAction{DriverID: "driver " + markup}
	must(s.api.Heartbeat(ctx, driver.DriverID, client.Fix{Lat: town.Lat, Lng: town.Lng}))
	s.AwaitText(`[data-count="available"] dd`, "1")
	s.Press("#map") // it has moved to the only driver
	s.AwaitText("#tip", driver.DriverID+" · available")

	trip := must(s.api.RequestTrip(ctx, client.TripRequest{RiderID: markup, Pickup: town, Dropoff: client.Point{Lat: 59.912, Lng: 10.752}}))
	must(testnode.AwaitOffer(ctx, s.api, trip.ID, driver.DriverID, town))
	must(s.api.Accept(ctx, trip.ID, driver))
	must(s.api.Start(ctx, trip.ID, driver))
	s.AwaitText(`[data-count="on-trip"] dd`, "1")
	s.Await(`/\d.*s$/.test(document.querySelectorAll("#plots b")[1].textContent)`)

	s.Press(`nav a[href="#trips"]`)
	s.Type("#search-by", "R")
	s.Type("#search-text", "nobody\r")
	s.AwaitText("#trips-note", "No trips found")
	s.Type("#search-text", markup+"\r")
	s.AwaitText("#trips", markup)
	s.Press("#trips a")
	s.AwaitText("#trip", "Chosen")

	s.Press(`[data-key="force-complete"]`)
	s.Type("#reason", markup+"\r")
	s.AwaitText("#trip .history", "by operator · "+markup)
	s.Press(`[data-key="refunds"]`)
	s.Type("#amount", "2.55")
	s.Type("#reason", "a detour\r")
	s.AwaitText("#trip", "Refunded$2.55")
	if got := must(s.api.Trip(ctx, trip.ID)); got.Status != client.TripCompleted || got.Payment.Refunded != 255 {
		s.t.Errorf("the trip is %s, with %d refunded", got.Status, got.Payment.Refunded)
	}
	s.Await(`!document.querySelector(".injected")`)

	s.Press(`nav a[href="#trips"]`)
	s.Type("#search-status", "St")
	s.AwaitText("#trips-note", "No trip is stuck")
}

func (s shift) setTiles() {
	var served atomic.Bool
	tiles := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		served.Store(true)
		_ = png.Encode(w, image.NewGray(image.Rect(0, 0, 1, 1)))
	}))
	s.t.Cleanup(tiles.Close)
	s.Press(`nav a[href="#settings"]`)
	s.Type(`[name="tile_attribution"]`, markup)
	s.Type(`[name="tile_url"]`, tiles.URL+"\r")
	s.AwaitText("#settings-note", "{z}/{x}/{y}")
	s.Type(`[name="tile_url"]`, tiles.URL+"/{z}/{x}/{y}.png\r")
	s.AwaitText("#credit", markup)
	s.Await(fmt.Sprintf(`performance.getEntriesByType("resource").some(r => r.name.startsWith(%q))`, tiles.URL+"/"))
	if !served.Load() {
		s.t.Error("no tile was fetched")
	}
}

func (s shift) watchACrowd() {
	fixes := make([]client.DriverFix, 2000)
	for i := range fixes {
		fixes[i] = client.DriverFix{DriverID: fmt.Sprint("crowd-", i), Fix: client.Fix{Lat: town.Lat + float64(i/50)/1000, Lng: town.Lng + float64(i%50)/1000}}
	}
	must(s.api.Heartbeats(s.t.Context(), fixes))
	s.Press("#fit")
	s.AwaitText(`[data-count="available"] dd`, "2,001")
	s.Await(`(c => c.getContext("2d").getImageData(0, 0, c.width, c.height).data.filter((v, i) => i % 4 === 3 && v > 0).length >= 2000 * 8)(document.querySelector("#map"))`)
	s.Type("#map", strings.Repeat(kb.ArrowLeft, 15))
	s.Await(`document.querySelector('[data-count="available"] dd').textContent === "0"`)
}
