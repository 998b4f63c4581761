package api_test

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
	"github.com/hailring/hailring/ring"
)

// patient settings keep a slow machine from tripping any timer that a test does not ask for.
var patient = client.SettingsPatch{
	OfferTimeoutS: new(600.0), SearchTimeoutS: new(600.0), PositionTTLS: new(600.0), MatchIntervalMs: new(20),
}

// TestCluster runs the scenarios over HTTP, against one cluster of three real nodes.
func TestCluster(t *testing.T) {
	t.Parallel()
	urls := testnode.Start(t, 3).URLs()
	newWorld(t, urls).change(patient)

	t.Run("together", func(t *testing.T) {
		runTogether(t, urls,
			wholeRide, twoRidersOneDriver, cancelRacesAccept, driverCancels, driverDeclines, actionsOutOfTurn, retriedActions,
			idempotentRequests, longPoll, tripList, scheduledTrip, batchWithBadFix, nearbyAcrossBorders, fixesOutOfOrder,
			goingOffline, driversRaceForOneCar, oneDriverRacesForTwoCars, tripInAVehicle, vehicleInputs, movesInReplies,
			oddIDs, plainCurl, badInputs, locateExample, clusterStatus,
		)
	})

	// These change the settings, so each has the cluster to itself.
	for _, run := range []scenario{offerExpires, searchTimesOut, silentDriver} {
		t.Run(run.name(), func(t *testing.T) {
			w := newWorld(t, urls)
			defer w.change(patient)
			run(w)
		})
	}
}

// With three of five nodes gone, the drivers of partition 0 have no replica left.
func TestABatchSaysWhichHomesAreOutOfReach(t *testing.T) {
	t.Parallel()
	cluster := testnode.Start(t, 5)
	partitions := cluster.AwaitHealthy().Partitions
	var survivor, url string
	var stopping sync.WaitGroup
	for i, u := range cluster.URLs() {
		if id := testkit.Must(cluster.Client(i).Cluster(t.Context()))(t).NodeID; slices.Contains(partitions[0].Replicas, id) {
			stopping.Go(func() { cluster.Stop(i) })
		} else {
			survivor, url = id, u
		}
	}
	stopping.Wait()

	var lost, kept string
	for i := 0; lost == "" || kept == ""; i++ {
		id := fmt.Sprint("driver", i)
		entry := fmt.Sprintf(`{"driver_id":%q,"lat":1,"lng":2}`, id)
		if home := partitions[ring.Partition(id, len(partitions))]; home.ID == 0 {
			lost = entry
		} else if slices.Contains(home.Replicas, survivor) {
			kept = entry
		}
	}
	eventually(t, "only the lost driver's fix is unavailable", func() bool {
		reply := curl(t, url, "POST /v1/locations", `{"locations":[{},`+lost+`,`+kept+`,7]}`)
		return regexp.MustCompile(`"accepted":1,.*"index":0,.*"index":1,"code":"unavailable".*"index":3,`).MatchString(reply.body)
	})
	curl(t, url, "POST /v1/locations", `{"locations":[`+lost+`]}`).wantProblem(t, 503, "unavailable", "could not be reached")
}

func locateExample(w *world) {
	for _, node := range w.nodes {
		place := testkit.Must(node.Locate(w.Context(), client.Point{Lat: -30.0438, Lng: -51.14022}))(w.T)
		partitions := len(testkit.Must(node.Cluster(w.Context()))(w.T).Partitions)
		if place.Geohash != "6feth68y4tb0" || place.S2Cell != "10743750136202470315" ||
			place.Shard != "6fet" || place.Partition != ring.Partition("6fet", partitions) {
			w.Errorf("got %+v", place)
		}
		holders := map[string]bool{}
		for i, replica := range place.Replicas {
			holders[replica.Node] = replica.Key == fmt.Sprintf("6fet-%d", i)
			if !holders[replica.Node] {
				w.Errorf("replica %d is %+v", i, replica)
			}
		}
		if len(holders) != 3 {
			w.Errorf("the replicas are %+v, want three nodes", place.Replicas)
		}
	}
	w.curl("GET /v1/locate?lat=0&lng=0", "").want(w.T, 200, `"geohash":"s00000000000"`, `"city":null`, `"zones":[]`)
}

func clusterStatus(w *world) {
	var before client.Cluster
	eventually(w.T, "the cluster is healthy", func() bool {
		before = testkit.Must(w.Cluster(w.Context()))(w.T)
		return before.Healthy
	})
	if len(before.Nodes) != 3 || len(before.Partitions[0].Replicas) != 3 {
		w.Errorf("got %+v", before)
	}
	w.curl("POST /v1/cluster/init", "").want(w.T, 200, `"cluster_id":"`+before.ClusterID+`"`)
	w.curl("GET /readyz", "").want(w.T, 200)
	w.curl("DELETE /v1/cluster/nodes/nobody", "").want(w.T, 404, "nobody")
}
