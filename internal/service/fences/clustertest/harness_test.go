package clustertest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func box(id string, west, south, east, north float64) string {
	return fmt.Sprintf(`{"type":"Feature","properties":{"code":%q,"title":%q},"geometry":{"type":"Polygon",`+
		`"coordinates":[[[%[3]v,%[4]v],[%[5]v,%[4]v],[%[5]v,%[6]v],[%[3]v,%[6]v],[%[3]v,%[4]v]]]}}`,
		id, strings.ToUpper(id), west, south, east, north)
}

func collection(features ...string) []byte {
	return []byte(`{"type":"FeatureCollection","features":[` + strings.Join(features, ",") + `]}`)
}

var byCode = client.FenceOptions{IDProperty: "code", NameProperty: "title"}

func put(t *testing.T, api *client.Client, layer string, features ...string) client.Layer {
	t.Helper()
	return testkit.Must(api.PutFences(t.Context(), layer, collection(features...), byCode))(t)
}

// holders names a place's city and zones, as in "north fares/a".
func holders(place client.Place) string {
	var names []string
	if place.City != nil {
		names = append(names, place.City.ID)
	}
	for _, zone := range place.Zones {
		names = append(names, zone.Layer+"/"+zone.ID)
	}
	return strings.Join(names, " ")
}

// wantEverywhere checks each running node's first answer.
func wantEverywhere(t *testing.T, c *testnode.Cluster, p client.Point, want string) {
	t.Helper()
	for i := range c.URLs() {
		if c.Running(i) {
			if got := holders(testkit.Must(c.Client(i).Locate(t.Context(), p))(t)); got != want {
				t.Errorf("node %d puts %v in %q, want %q", i, p, got, want)
			}
		}
	}
}

func wantProblem(t *testing.T, err error, status int, detail string) {
	t.Helper()
	if p, ok := errors.AsType[*client.Problem](err); !ok || p.Status != status || !strings.Contains(p.Detail, detail) {
		t.Errorf("got %v, want %d with %q", err, status, detail)
	}
}
