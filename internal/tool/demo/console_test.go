package demo_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testkit"
)

// testSwitchesAreGuarded asks the demo at url, and its node at nodeURL, for what they must refuse.
func testSwitchesAreGuarded(t *testing.T, url, nodeURL string) {
	const kill = "/demo/nodes/1/kill"
	for name, c := range map[string]struct {
		url, host, origin string
		want              int
	}{
		"another origin":   {url: url + kill, origin: "http://elsewhere.test", want: http.StatusForbidden},
		"another name":     {url: url + kill, host: "elsewhere.test", origin: "http://elsewhere.test", want: http.StatusForbidden},
		"no such node":     {url: url + "/demo/nodes/4/kill", want: http.StatusNotFound},
		"a node's own API": {url: nodeURL + kill, want: http.StatusNotFound},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, c.url, nil)
		request.Host = c.host
		if c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != c.want {
			t.Errorf("%s: got %s, want %d", name, response.Status, c.want)
		}
	}
}

// testConsole kills the node that served the page and books a ride without it, and then kills two.
func testConsole(t *testing.T, url string, nodes []string, pids []int) {
	page := browsertest.Open(t, "http://"+nodes[2]+"/#cluster")
	page.AwaitText("#nodes", "Leads")
	page.Await(`!document.querySelector("#nodes button") && !document.querySelector("#hint").textContent`)

	page.Do(chromedp.Navigate(url + "/#cluster"))
	page.Click(page.Middle(`[aria-label="Kill `+nodes[0]+`"]`), 2, func() { page.AwaitText("#nodes", "Revive") })
	page.Press("#nodes .danger")
	page.AwaitText("#toast", "revive the other first")

	page.UseMap()
	page.Await(`liveMap.camera.zoom > 9`)
	zoom := browsertest.Eval[float64](page, "liveMap.camera.zoom")
	aside := page.Middle("#map")
	aside[0] += 60 // the next click is in the middle, and must not count as a third
	page.Click(aside, 2)
	page.Await(fmt.Sprintf("liveMap.camera.zoom > %v && !document.querySelector('.place.found ~ .place.found')", zoom+0.9))
	page.Await(`(document.querySelector('[data-key="discard"]')?.click(), document.querySelector("#detail").hidden)`)

	// A click where a rider is waiting, with a stranger's car on its way, is a pickup like any other.
	page.Await(`(window.asking ??= fetch("v1/console/map").then(r => r.json()).then(({trips}) => {
		window.busy = trips.find(t => t.status === "accepted")?.pickup;
		window.asking = null;
	})) && window.busy && (liveMap.reveal([busy], true), window.clicked = busy)`)
	busy := browsertest.Eval[struct{ Lat, Lng float64 }](page, "clicked")
	page.Click(page.OnMap(busy.Lat, busy.Lng), 1)
	page.AwaitText("#hint", "set the drop-off")
	page.Await(`!location.hash.includes("id=")`)
	book := func() {
		page.Type(`[name="dropoff"]`, "5th & 96th\r")
		page.AwaitText("#price", "$")
	}
	book()
	page.Press("#booking .primary")
	page.AwaitText("#detail .history", "Accepted")

	page.Press("#new-booking")
	page.Type(`[name="pickup"]`, "5th & 40th\r")
	page.Await(`document.activeElement.name === "dropoff"`)
	book()
	if err := testkit.Must(os.FindProcess(pids[2]))(t).Kill(); err != nil {
		t.Fatal(err)
	}
	page.AwaitText("#health", "Unavailable")
	page.AwaitText("#lost", nodes[0])
	page.AwaitText("#lost", nodes[2])
	page.AwaitText("#lost", " are down, so no trip can be booked")
	page.Press("#booking .primary")
	page.AwaitText("#booking footer", "Nothing was sent")

	page.Press("#nodes .primary")
	page.AwaitText("#health", "Degraded")
}
