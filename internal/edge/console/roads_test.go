package console_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	generated "github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testnode"
)

// painted is an expression for how many of a canvas's pixels have one of the style sheet's colours.
func painted(canvas, tone string) string {
	return fmt.Sprintf(`((canvas, probe) => {
		probe.style.color = "var(--%s)";
		const [r, g, b] = getComputedStyle(document.body.appendChild(probe)).color.match(/\d+/g).map(Number);
		probe.remove();
		const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		return new Uint32Array(data.buffer).filter((pixel) => pixel === (255 << 24 | b << 16 | g << 8 | r) >>> 0).length;
	})(document.querySelector(%q), document.createElement("i"))`, tone, canvas)
}

func TestStreetsAndRoutesAreDrawnWithNoTiles(t *testing.T) {
	cluster := testnode.Start(t, 1)
	ctx, api, file := t.Context(), cluster.Client(), generated.Plan{Centre: geo.Point(town.Coordinates()), Blocks: 16}.XML()
	must(api.LoadMap(ctx, markup, bytes.NewReader(file), int64(len(file)), client.MapOptions{}))
	page := browsertest.Open(t, cluster.URLs()[0])
	page.AwaitText("#roads-credit", "© OpenStreetMap contributors")
	page.Type("#map", "++")
	page.Await(painted("#ground", "streets") + " > 50000") // more than the graticule has
	page.Press("#layers summary")
	page.Type(`[data-key="streets"]`, " ")
	page.Await(painted("#ground", "streets") + " < 50000")

	dropoff := client.Point{Lat: town.Lat + 0.005, Lng: town.Lng + 0.01}
	trip := must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rita", Pickup: client.Point{Lat: town.Lat - 0.005, Lng: town.Lng - 0.01}, Dropoff: dropoff}))
	page.Await(painted("#map", "accent") + " === 0")
	page.Await(fmt.Sprintf(`location.hash = "trips?id=%s"`, trip.ID))
	page.Await(painted("#map", "accent") + " > 500")
}
