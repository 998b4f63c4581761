package clustertest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
)

// riverside is a town of two streets, one on each bank, 200 m apart and 3 km long.
type riverside struct{ lat, lng float64 }

var oslo, lima = riverside{59.9, 10.7}, riverside{-12.05, -77.05}

// at is the point so many metres east and north of the south bank's west end.
func (r riverside) at(eastM, northM float64) client.Point {
	degrees := 180 / math.Pi / geo.EarthRadiusM
	round := func(x float64) float64 { return math.Round(x*1e7) / 1e7 }
	return client.Point{Lat: round(r.lat + northM*degrees), Lng: round(r.lng + eastM*degrees/math.Cos(r.lat*math.Pi/180))}
}

// file has a node every 100 m, and one bridge so far east.
func (r riverside) file(bridgeM int) []byte {
	var nodes, ways bytes.Buffer
	for bank := range 2 {
		fmt.Fprintf(&ways, `<way id="%d">`, 1+bank)
		for i := range 31 {
			id, p := 100*(1+bank)+i, r.at(float64(100*i), float64(200*bank))
			fmt.Fprintf(&nodes, `<node id="%d" lat="%.7f" lon="%.7f"/>`, id, p.Lat, p.Lng)
			fmt.Fprintf(&ways, `<nd ref="%d"/>`, id)
		}
		ways.WriteString(`<tag k="highway" v="residential"/></way>`)
	}
	return fmt.Appendf(nil, `<?xml version="1.0"?><osm version="0.6">%s%s<way id="3"><nd ref="%d"/><nd ref="%d"/><tag k="highway" v="residential"/></way></osm>`,
		&nodes, &ways, 100+bridgeM/100, 200+bridgeM/100)
}

// crossing is the drive between the banks, 500 m from their west end.
func (r riverside) crossing() client.RouteRequest {
	return client.RouteRequest{From: r.at(500, 0), To: r.at(500, 200)}
}

func load(t *testing.T, api *client.Client, name string, file []byte) (client.StreetMap, error) {
	return api.LoadMap(t.Context(), name, bytes.NewReader(file), int64(len(file)), client.MapOptions{})
}

func wantCrossing(t *testing.T, api *client.Client, town riverside, bridgeM float64) {
	t.Helper()
	wantNear(t, "the crossing", testkit.Must(api.Route(t.Context(), town.crossing()))(t).DistanceM, 2*(bridgeM-500)+200, 3)
}

func wantNear(t *testing.T, what string, got, want, within float64) {
	t.Helper()
	if math.Abs(got-want) > within {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// refusal is written refusal(f())(t, status, text), for a problem with the text in its code or detail.
func refusal[T any](_ T, err error) func(*testing.T, int, string) {
	return func(t *testing.T, status int, text string) {
		t.Helper()
		if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != status || !strings.Contains(p.Code+": "+p.Detail, text) {
			t.Errorf("got %v, want %d with %q", err, status, text)
		}
	}
}
