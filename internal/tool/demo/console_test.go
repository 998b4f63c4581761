package demo_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/hailring/hailring/internal/edge/console/browsertest"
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

// testConsole kills the node that served the page, and books a ride without it.
func testConsole(t *testing.T, url, nodeURL string) {
	page := browsertest.Open(t, url)
	page.Press("#layers summary")
	page.AwaitText("#layer-list", "Streets")
	page.Press("#nodes li:first-child .danger")
	page.AwaitText("#nodes li:first-child", "Revive")
	page.Press("#nodes li:last-child .danger")
	page.AwaitText("#hint", "revive the other first")

	page.Await(`Number(document.querySelector('[data-count="available"] dd').textContent) > 0`)
	page.Do(chromedp.MouseClickXY(120, 300)) // across the river, where there is no car to hit
	page.AwaitText("#hint", "where to go")
	page.Do(chromedp.MouseClickXY(400, 400))
	page.AwaitText("#trip .history", "Accepted")

	page.Press(`nav a[href="#cluster"]`)
	page.AwaitText("#nodes", "Down")
	page.Press("#nodes .primary")
	page.AwaitText("#health", "Healthy")

	page.Do(chromedp.Navigate(nodeURL))
	page.Press("#layers summary")
	page.AwaitText("#layer-list", "Streets")
	page.Await(`!document.querySelector("#nodes button") && document.querySelector("#hint").hidden`)
}
