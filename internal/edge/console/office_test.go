package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testkit"
)

func (d desk) lookRoundTheOffice() {
	ctx := d.t.Context()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer endpoint.Close()
	hook := must(d.api.CreateWebhook(ctx, client.WebhookRequest{URL: endpoint.URL + "/credential"}))
	defer d.api.DeleteWebhook(ctx, hook.ID) //nolint:errcheck // the node is soon stopped
	d.finish(plainRide)
	testkit.Await(d.t, "a failed delivery", func() bool { return must(d.api.Webhook(ctx, hook.ID)).Delivery.LastError != nil })

	d.visit("cluster")
	d.AwaitText("#nodes", "Leads ")
	d.AwaitText(`[data-section="the maps"]`, "8 street names")
	d.AwaitText(`[data-section="the webhooks"]`, "Failing")
	d.Await(`!document.body.textContent.includes("credential") && !document.querySelector("#nodes button")`)
	d.Await(`/\d/.test(document.querySelector("#plots b").textContent)`)

	// The day is that of the last trip, in case midnight has just passed.
	booked := must(d.api.TripPage(ctx, client.TripFilter{}, "")).Trips[0].CreatedAt
	zone := must(time.LoadLocation(browsertest.Eval[string](d.Page, "Intl.DateTimeFormat().resolvedOptions().timeZone")))
	year, month, day := booked.In(zone).Date()
	from := time.Date(year, month, day, 0, 0, 0, 0, zone)
	total := must(d.api.TripReport(ctx, client.ReportQuery{From: from, To: from.AddDate(0, 0, 1)})).Total
	d.visit("reports?date=" + from.Format(time.DateOnly))
	d.AwaitText(".tiles", fmt.Sprintf("Requests%d%d completed", total.Requests, total.Completed))
	d.Await(fmt.Sprintf(`document.querySelectorAll(".chart").length === %d && [...document.querySelectorAll(".bars i")].some(bar => bar.offsetHeight > 50)`, 2+len(total.Revenue)))

	d.visit("tariffs")
	d.AwaitText("#sample", "Total$5.80")
	d.Await(`!document.querySelector("#list .primary")`)
	d.visit("settings")
	d.Await(`document.querySelector("#settings input").disabled && !document.querySelector("#list .primary")`)
}

func (d desk) editTariff() {
	ctx := d.t.Context()
	d.setTariff(client.Tariff{Currency: "USD", Base: 300, PerKm: 200, Surge: &client.SurgePolicy{Max: 3}, Taxes: []client.Tax{{Name: "vat", Percent: 10}}})
	must(d.api.PutSurgeOverride(ctx, "match", client.SurgeOverride{Zone: "cities/0301", Factor: 1.8, Until: time.Now().Add(time.Hour)}))
	d.visit("tariffs")
	d.AwaitText("#sample", "Total$14.30")
	d.Fill(`[name="per_km"]`, "2.40")
	d.AwaitText("#sample", "Total$16.50")
	d.AwaitText("#sample", "Under the saved tariff$14.30")
	d.Fill(`[name="time_zone"]`, "Mars/Olympus")
	d.Press("#tariff .primary")
	d.Await(`document.querySelector('[name="time_zone"]').ariaInvalid`)
	d.Fill(`[name="time_zone"]`, "UTC")
	d.Press("#tariff .primary")
	d.AwaitText("#toast", "The tariff is saved")
	if got := must(d.api.Tariff(ctx, client.DefaultTariff)); got.PerKm != 240 || got.Base != 300 || got.Surge.Max != 3 || len(got.Taxes) != 1 {
		d.t.Errorf("saved %+v", got)
	}

	reddish := pixels("#ground", "r > g + 15 && r > b + 15")
	d.AwaitText(`[data-section="the overrides"]`, "1.8×")
	d.Await(reddish + " > 5000")
	d.Press("#layers summary")
	d.Type(`[data-key="surge"]`, " ")
	d.Await(reddish + " < 5000")
	d.Press("#layers summary")

	d.setTariff(client.Tariff{Currency: "USD", Base: 999})
	d.Press("#tariff .primary")
	d.AwaitText("#tariff-note", "no longer the one that you began with")
}

func (d desk) editSettings() {
	const edited, untouched = `[name="offer_timeout_s"]`, `[name="position_ttl_s"]`
	d.visit("settings")
	d.awaitValue(edited, "3600")
	must(d.api.PatchSettings(d.t.Context(), client.SettingsPatch{OfferTimeoutS: new(1800.0), PositionTTLS: new(2400.0)}))
	d.Type(edited, "3600\r")
	d.AwaitText("#settings-note", "Saved.")
	d.awaitValue(untouched, "2400")
	if held := must(d.api.Settings(d.t.Context())); held.OfferTimeoutS != 3600 || held.PositionTTLS != 2400 {
		d.t.Errorf("the node holds %+v", held)
	}

	must(d.api.PatchSettings(d.t.Context(), client.SettingsPatch{OfferTimeoutS: new(3000.0)}))
	d.Press("#settings button")
	d.AwaitText("#settings-note", "Nothing was edited")
	d.awaitValue(edited, "3000")
}

// misplaced lists the controls that cover another or leave the window, and the texts that are cut.
const misplaced = `(() => {
	const shown = (selector) => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility({visibilityProperty: true}) && e.offsetWidth > 0);
	const parts = shown("#top > *, nav a, #legend > *, #tools > *, #lost, .pane, dialog footer").map(e => [e, e.getBoundingClientRect()]), wrong = [];
	const name = e => e.id || e.textContent, stage = document.querySelector("#stage").getBoundingClientRect();
	for (const [e, a] of parts) {
		const room = e.closest("#stage") ? stage : {left: 0, top: 0, right: innerWidth, bottom: innerHeight};
		if (a.left < room.left - 1 || a.top < room.top - 1 || a.right > room.right + 1 || a.bottom > room.bottom + 1) wrong.push(name(e) + " is off screen");
		for (const [other, b] of parts) {
			const over = Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
			if (over && e !== other && !e.closest("dialog") && !other.closest("dialog")) wrong.push(name(e) + " meets " + name(other));
		}
	}
	for (const e of shown(".pane, nav, #nodes b")) if (e.scrollWidth > e.clientWidth + 1) wrong.push(name(e) + " is cut");
	for (const e of shown("footer .error, [aria-invalid]")) {
		const box = e.getBoundingClientRect();
		if (!e.contains(document.elementFromPoint(box.left + 3, box.bottom - 3))) wrong.push(name(e) + " cannot be seen");
	}
	return wrong.join("; ");
})()`

func (d desk) useSmallWindows() {
	trip := d.finish(plainRide)
	defer d.Do(browsertest.Desktop)
	for _, size := range [][2]int64{{320, 568}, {360, 740}, {740, 340}} {
		check := func(what string) {
			d.t.Helper()
			if wrong := browsertest.Eval[string](d.Page, misplaced); wrong != "" {
				d.t.Errorf("%s at %v: %s", what, size, wrong)
			}
		}
		d.Do(chromedp.EmulateViewport(size[0], size[1], chromedp.EmulateTouch))
		for view, ready := range map[string]string{"trips": "a.row", "cluster": "#nodes b", "tariffs": "#sample dl"} {
			d.visit(view)
			d.Await(fmt.Sprintf(`document.querySelector("#list %s")`, ready))
			check(view)
		}
		d.visit("desk?book=new")
		d.Press("#booking .primary")
		d.AwaitText("#booking footer", "Choose the pickup")
		check("a booking")

		d.open(trip, "refunds")
		d.confirm("6", "late")
		d.AwaitText("#confirm-error", "Cannot refund $6.00: $5.80 is left")
		check("a dialog")

		d.visit("settings")
		d.Fill(`[name="replace_after_s"]`, "315360000")
		d.Press("#settings .primary")
		d.AwaitText("#settings-note", "replace_after_s must be from 1 to 31536000, not 315360000")
		d.Await(`document.activeElement.name === "replace_after_s" && document.activeElement.ariaInvalid`)
		check("a setting out of range")
	}
	d.visit("desk")
}

func (d desk) seeRegions() {
	ctx, dead := d.t.Context(), httptest.NewServer(http.NotFoundHandler())
	defer dead.Close()
	must(d.api.NameRegion(ctx, "west"))
	for name, url := range map[string]string{"west": d.cluster.URLs()[0], "east": dead.URL} {
		side := map[string]float64{"west": -1, "east": 1}[name]
		area := fmt.Sprintf(`{"type": "Polygon", "coordinates": [[[%[1]v, 59], [%[2]v, 59], [%[2]v, 61], [%[1]v, 61], [%[1]v, 59]]]}`, town.Lng+0.005, town.Lng+side)
		must(d.api.PutRegion(ctx, name, client.RegionRequest{URLs: []string{url}, Area: []byte(area)}))
	}
	d.visit("cluster")
	d.AwaitText("#health", "Link down")
	d.AwaitText(`[data-section="the regions"] li:first-child`, "Lag unknown")
	d.AwaitText(`[data-section="the regions"] li:last-child`, "This region")
	d.Await(painted("#ground", "region") + " > 300")
	if at := d.awaitName("REGION WEST"); at.Lng > town.Lng+0.005 {
		d.t.Errorf("the west is named at %v", at)
	}
}
