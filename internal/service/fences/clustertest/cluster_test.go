package clustertest

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/hailring/hailring/ring"
)

// Of four nodes, one has no replica of partition 0. Each part uses its own piece of the map.
func TestLayersOnACluster(t *testing.T) {
	t.Parallel()
	c := testnode.Start(t, 4)
	for _, part := range []struct {
		name string
		run  func(*testing.T, *testnode.Cluster)
	}{
		{"put, get, list and delete", testRoutes},
		{"bad input changes nothing", testBadInput},
		{"a keyed retry takes effect once", testRetry},
		{"concurrent uploads", testConcurrentUploads},
		{"a switch is atomic", testAtomicSwitch},
		{"trips are sharded by city", testSharding},
		{"the nearest driver is over the border", testBorder},
		{"loading a file", testLoadFile},
		{"empty features are counted", testSkipped},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(t, c) })
	}
}

func testRoutes(t *testing.T, c *testnode.Cluster) {
	api, ctx, p := c.Client(), t.Context(), client.Point{Lat: 10.5, Lng: 10.5}
	features := []string{box("wide", 9, 9, 12, 12), box("narrow", 10, 10, 11, 11)}
	for i := range 2000 { // with long ids, more than one chunk
		features = append(features, box(fmt.Sprintf("%0128d", i), -100+float64(i)/1000, 0, -99.9991+float64(i)/1000, 0.001))
	}
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	testkit.Must(zip.Write(collection(features...)))(t)
	_ = zip.Close()
	first := testkit.Must(api.PutFences(ctx, "fares", zipped.Bytes(), byCode))(t)
	wantEverywhere(t, c, p, "fares/narrow fares/wide")

	second := put(t, api, "fares", box("other", 10, 10, 11, 11))
	info, geoJSON, err := api.Fences(ctx, "fares")
	if err != nil || info != second || first.Count != len(features) || second.Count != 1 || second.Version <= first.Version {
		t.Errorf("put %+v and %+v, and read %+v: %v", first, second, info, err)
	}
	copied := testkit.Must(api.PutFences(ctx, "a copy", geoJSON, client.FenceOptions{}))(t)
	wantEverywhere(t, c, p, "a copy/other fares/other")
	if list := testkit.Must(api.Layers(ctx))(t); !slices.Equal(list.Layers, []client.Layer{copied, second}) {
		t.Errorf("the list is %+v", list)
	}

	for _, layer := range []string{"fares", "a copy"} {
		testkit.Must(0, api.DeleteFences(ctx, layer))(t)
	}
	wantEverywhere(t, c, p, "")
	_, _, err = api.Fences(ctx, "fares")
	wantProblem(t, err, 404, `"fares"`)
	wantProblem(t, api.DeleteFences(ctx, "fares"), 404, `"fares"`)
}

func testSkipped(t *testing.T, c *testnode.Cluster) {
	layer := put(t, c.Client(), "clipped", box("kept", 50, 50, 51, 51), `{"type":"Feature","geometry":{"type":"Polygon","coordinates":[]}}`)
	var shown strings.Builder
	testkit.Must(0, admin.PrintLayers(&shown, layer))(t)
	if layer.Count != 1 || layer.Skipped != 1 || !strings.Contains(shown.String(), "no geometry: 1") {
		t.Errorf("got %+v, shown as %q", layer, &shown)
	}
}

// exchange sends raw HTTP and ends the request there.
func exchange(t *testing.T, url, request string) string {
	conn := testkit.Must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
	defer conn.Close()
	testkit.Must(io.WriteString(conn, request))(t)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testkit.Must(0, err)(t)
	defer response.Body.Close()
	return response.Status + " " + string(testkit.Must(io.ReadAll(response.Body))(t))
}

func testBadInput(t *testing.T, c *testnode.Cluster) {
	api, ctx, good := c.Client(0), t.Context(), box("good", 20, 20, 21, 21)
	before := put(t, api, "kept", good)
	_, err := api.PutFences(ctx, "kept", collection(good, box("projected", 913175, 120121, 1067382, 272844)), byCode)
	wantProblem(t, err, 422, "projected")
	_, err = api.PutFences(ctx, "kept", bytes.Repeat([]byte("not JSON"), 1<<20), byCode)
	wantProblem(t, err, 422, "")
	for _, name := range []string{"Cities", "airports ", "a/b", "a\nb", strings.Repeat("a", 129)} {
		_, err = api.PutFences(ctx, name, collection(good), byCode)
		wantProblem(t, err, 422, "layer")
	}
	const head = "PUT /v1/fences/kept HTTP/1.1\r\nHost: localhost\r\n"
	for request, want := range map[string]string{
		fmt.Sprintf("%sContent-Length: %d\r\n\r\n", head, fencefile.MaxBytes+1): "413",
		head + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\nbroken\r\n":         "400",
	} {
		if got := exchange(t, c.URLs()[0], request); !strings.HasPrefix(got, want) {
			t.Errorf("%q got %s, want %s", request, got, want)
		}
	}
	if list := testkit.Must(api.Layers(ctx))(t); !slices.Equal(list.Layers, []client.Layer{before}) {
		t.Errorf("the layers are %+v, want %+v", list, before)
	}
}

func testRetry(t *testing.T, c *testnode.Cluster) {
	send := func(node int, method string, body []byte) string {
		return exchange(t, c.URLs()[node], fmt.Sprintf(
			"%s /v1/fences/retried HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: k\r\nContent-Length: %d\r\n\r\n%s", method, len(body), body))
	}
	for method, body := range map[string][]byte{"PUT": collection(box("old", 30, 30, 31, 31)), "DELETE": nil} {
		put(t, c.Client(), "retried")
		first := send(0, method, body)
		put(t, c.Client(), "retried", box("new", 30, 30, 31, 31))
		if again := send(1, method, body); again != first || first[0] != '2' {
			t.Errorf("%s got %s, and then %s", method, first, again)
		}
		wantEverywhere(t, c, client.Point{Lat: 30.5, Lng: 30.5}, "retried/new")
	}
}

func testConcurrentUploads(t *testing.T, c *testnode.Cluster) {
	versions := make([]uint64, 12)
	var puts sync.WaitGroup
	for i := range versions {
		api := c.Client(i % 4)
		puts.Go(func() {
			layer, err := api.PutFences(t.Context(), "raced", collection(box(fmt.Sprint(i), 40, 40, 41, 41)), byCode)
			if versions[i] = layer.Version; err != nil {
				t.Error(err)
			}
		})
	}
	puts.Wait()
	wantEverywhere(t, c, client.Point{Lat: 40.5, Lng: 40.5}, fmt.Sprint("raced/", slices.Index(versions, slices.Max(versions))))
	if slices.Sort(versions); len(slices.Compact(versions)) != 12 {
		t.Errorf("two uploads share a version: %v", versions)
	}
}

func testAtomicSwitch(t *testing.T, c *testnode.Cluster) {
	draw := func(n int) {
		put(t, c.Client(), "surge", box(fmt.Sprint("inner", n), 50, 50, 51, 51), box(fmt.Sprint("outer", n), 49, 49, 52, 52))
	}
	draw(0)
	switching, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for i := range c.URLs() {
		api := c.Client(i)
		readers.Go(func() {
			for last := 0; switching.Err() == nil; {
				place, err := api.Locate(t.Context(), client.Point{Lat: 50.5, Lng: 50.5})
				var inner, outer int
				found, _ := fmt.Sscanf(holders(place), "surge/inner%d surge/outer%d", &inner, &outer)
				if err != nil || found != 2 || len(place.Zones) != 2 || inner != outer || inner < last {
					t.Errorf("node %d answers %q after drawing %d: %v", i, holders(place), last, err)
					return
				}
				last = inner
			}
		})
	}
	for n := 1; n <= 6; n++ {
		draw(n)
	}
}

func testSharding(t *testing.T, c *testnode.Cluster) {
	api, ctx, p := c.Client(), t.Context(), client.Point{Lat: 60.5, Lng: 60.5}
	var trips []client.Trip
	for _, step := range []struct {
		cities []string
		want   string
	}{
		{[]string{box("region", 59, 59, 62, 62), box("123", 60, 60, 61, 61)}, "123"}, // the smaller wins
		{[]string{box("region", 59, 59, 62, 62), box("123", 60, 60, 60.1, 60.1)}, "region"},
		{nil, ""},
	} {
		put(t, api, "cities", step.cities...)
		place := testkit.Must(api.Locate(ctx, p))(t)
		shard := step.want
		if shard == "" {
			shard = place.Geohash[:4]
		}
		if holders(place) != step.want || place.Shard != shard || place.Partition != ring.Partition(shard, 8) || place.Replicas[2].Key != shard+"-2" {
			t.Errorf("in %q, the place is %+v", step.want, place)
		}
		trip := testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: "rider " + shard, Pickup: p, Dropoff: p}))(t)
		trip = testkit.Must(api.Trip(ctx, trip.ID))(t)
		if id, _ := partition.ParseTripID(trip.ID, 8); id.Partition != place.Partition || fmt.Sprint(trip.City) != fmt.Sprint(place.City) {
			t.Errorf("the trip is in partition %d and city %v, want %d and %v", id.Partition, trip.City, place.Partition, place.City)
		}
		trips = append(trips, trip)
	}
	if page := testkit.Must(api.TripPage(ctx, client.TripFilter{City: "123"}, ""))(t); len(page.Trips) != 1 || page.Trips[0].ID != trips[0].ID {
		t.Errorf("the trips of a city that is gone are %+v", page.Trips)
	}
	for _, trip := range trips {
		if ended := testkit.Must(api.Cancel(ctx, trip.ID, client.Cancellation{By: client.ByRider}))(t); ended.Status != client.TripCancelled {
			t.Errorf("trip %s is %s", trip.ID, ended.Status)
		}
	}
}

func testBorder(t *testing.T, c *testnode.Cluster) {
	api, ctx, pickup := c.Client(), t.Context(), client.Point{Lat: 5.5, Lng: 70.999}
	put(t, api, "cities", box("west", 70, 5, 71, 6), box("east", 71, 5, 72, 6))
	for i := range c.URLs() {
		for seen := 0; seen < 2; time.Sleep(10 * time.Millisecond) {
			testkit.Must(api.Heartbeat(ctx, "same city", client.Fix{Lat: 5.5, Lng: 70.99}))(t)
			testkit.Must(api.Heartbeat(ctx, "other city", client.Fix{Lat: 5.5, Lng: 71.001}))(t)
			seen = len(testkit.Must(c.Client(i).Nearby(ctx, client.NearbyQuery{Center: pickup}))(t).Drivers)
		}
	}
	trip := testkit.Must(api.RequestTrip(ctx, client.TripRequest{RiderID: "at the border", Pickup: pickup, Dropoff: pickup}))(t)
	trip = testkit.Must(api.AwaitTrip(ctx, trip.ID, func(trip client.Trip) bool { return trip.DriverID != "" }))(t)
	if trip.DriverID != "other city" || trip.City == nil || trip.City.ID != "west" {
		t.Errorf("a trip in %v went to %q", trip.City, trip.DriverID)
	}
}

func testLoadFile(t *testing.T, c *testnode.Cluster) {
	for name, want := range map[string]string{"cities.geojson": "cities", "airports near cities.geojson": ""} {
		path := filepath.Join(t.TempDir(), name)
		testkit.Must(0, os.WriteFile(path, collection(box("a", 1, 1, 2, 2)), 0o600))(t)
		layer, err := admin.LoadFences(t.Context(), c.Client(), path, "", byCode)
		if layer.Name != want || (want == "") != strings.Contains(fmt.Sprint(err), "--layer") {
			t.Errorf("%s went to %+v: %v", name, layer, err)
		}
	}
}

func TestLayersReachNodesThatRestartOrJoin(t *testing.T) {
	t.Parallel()
	c, p := testnode.Start(t, 3), client.Point{Lat: 10.5, Lng: 10.5}
	put(t, c.Client(), "gone", box("zone", 10, 10, 11, 11))
	c.Stop(2)
	put(t, c.Client(0), "cities", box("town", 10, 10, 11, 11))
	testkit.Must(0, c.Client(1).DeleteFences(t.Context(), "gone"))(t)
	c.Restart(2)
	wantEverywhere(t, c, p, "town")

	for i := range 3 {
		c.Stop(i)
	}
	// Alone, a node has no leader to ask, and a newcomer has only that node.
	c.Restart(0)
	c.Add()
	wantEverywhere(t, c, p, "town")
	c.Restart(1)
	c.Restart(2)
	wantEverywhere(t, c, p, "town")
	put(t, c.Client(3), "cities", box("city", 10, 10, 11, 11))
	wantEverywhere(t, c, p, "city")
}

func TestAnUploadMayTakeLongerThanOtherRequests(t *testing.T) {
	t.Parallel()
	c, file := testnode.Start(t, 1), collection(box("slow", 10, 10, 11, 11))
	body, sender := io.Pipe()
	go func() {
		_, _ = sender.Write(file[:10])
		time.Sleep(5200 * time.Millisecond)
		_, _ = sender.Write(file[10:])
		_ = sender.Close()
	}()
	response, err := http.DefaultClient.Do(testkit.Must(http.NewRequest(http.MethodPut, c.URLs()[0]+"/v1/fences/cities?id_property=code", body))(t))
	testkit.Must(0, err)(t)
	defer response.Body.Close()
	wantEverywhere(t, c, client.Point{Lat: 10.5, Lng: 10.5}, "slow")
}
