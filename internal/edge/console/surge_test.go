package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/console/browsertest"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestSurgeIsALayerOfTheMap(t *testing.T) {
	cluster := testnode.Start(t, 1)
	ctx, api := t.Context(), cluster.Client()
	must(api.PutTariff(ctx, client.DefaultTariff, client.Tariff{Currency: "USD", TimeZone: "UTC", Surge: &client.SurgePolicy{Max: 3}}))
	arena := fmt.Sprintf(`{"type": "Feature", "id": "arena", "properties": {"radius_m": 900}, "geometry": {"type": "Point", "coordinates": [%v, %v]}}`, town.Lng, town.Lat)
	must(api.PutFences(ctx, "venues", []byte(arena), client.FenceOptions{}))
	must(api.PutSurgeOverride(ctx, "match", client.SurgeOverride{Zone: "venues/arena", Factor: 1.8, Until: time.Now().Add(time.Hour)}))
	must(api.Heartbeat(ctx, "ann", client.Fix{Lat: town.Lat, Lng: town.Lng}))

	const reddish = `((canvas) => new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)
		.filter((pixel) => (pixel & 255) > (pixel >> 8 & 255) + 15).length)(document.querySelector("#ground"))`
	page := browsertest.Open(t, cluster.URLs()[0])
	page.Await(reddish + " > 5000")
	page.Press("#layers summary")
	page.Type(`[data-key="surge"]`, " ")
	page.Await(reddish + " < 5000")
}
