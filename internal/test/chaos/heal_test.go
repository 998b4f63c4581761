package chaos

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	_ "github.com/hailring/hailring/internal/node" // keeps go test from caching a result past a change to the nodes
	"github.com/hailring/hailring/internal/test/chaos/netns"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

var binary = flag.String("binary", "", "the path of hailring, for the test's run inside its namespace")

// longCut is well past the time after which memberlist forgets the dead.
const longCut = 90 * time.Second

func TestTheClusterHealsAfterALongPartition(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	if !netns.Inside() {
		runtime.LockOSThread() // Linux kills the child when the thread that forked it ends
		defer runtime.UnlockOSThread()
		built := testkit.Must(localcluster.Build(t.Context(), t.TempDir()))(t)
		child, err := netns.Start([]string{"-test.run=^" + t.Name() + "$", "-binary", built})
		if errors.Is(err, netns.ErrUnavailable) {
			testkit.Needs(t, "a network namespace", err)
		}
		check(err)
		check(child.Wait())
		return
	}

	firewall := testkit.Must(netns.Open())(t)
	nodes := []localcluster.NodeConfig{{Host: "127.0.0.11"}, {Host: "127.0.0.12"}, {Host: "127.0.0.13"}}
	c := testkit.Must(localcluster.Start(t.Context(), localcluster.Config{Binary: *binary, Dir: t.TempDir(), Nodes: nodes, Partitions: 8}))(t)
	defer c.Stop()
	lone, rest := c.Nodes[:1], c.Nodes[1:]
	connect := func(n *localcluster.Node) *client.Client {
		return testkit.Must(client.New(client.Config{URLs: []string{n.URL()}, Timeout: time.Minute}))(t)
	}
	gossipSeesUp := func(n, other *localcluster.Node) bool {
		var last string
		for line := range strings.Lines(string(testkit.Must(os.ReadFile(n.LogPath))(t))) {
			if strings.Contains(line, "node is ") && strings.Contains(line, other.HTTP) {
				last = line
			}
		}
		return strings.Contains(last, "node is up")
	}
	awaitGossip := func(up bool) {
		testkit.Await(t, fmt.Sprint("gossip to say up: ", up), func() bool {
			time.Sleep(100 * time.Millisecond)
			return gossipSeesUp(lone[0], rest[0]) == up && gossipSeesUp(rest[0], lone[0]) == up
		})
	}

	awaitGossip(true)
	few, others := []Node{process{Node: lone[0]}}, []Node{process{Node: rest[0]}, process{Node: rest[1]}}
	check((&Processes{Firewall: firewall}).Cut(append(paths(few, others), paths(others, few)...)))
	healAt := time.After(longCut)
	awaitGossip(false)
	at := client.Point{Lat: 48.85, Lng: 2.35}
	trip := testkit.Must(connect(rest[0]).RequestTrip(t.Context(), client.TripRequest{RiderID: "rider", Pickup: at, Dropoff: client.Point{Lat: 48.86, Lng: 2.36}}))(t)
	<-healAt
	check(firewall.Cut(nil))

	awaitGossip(true)
	check(c.AwaitHealthy(t.Context()))
	rest[0].Kill() // so that every quorum needs the node that was cut off
	if got := testkit.Must(connect(lone[0]).Trip(t.Context(), trip.ID))(t); got.Pickup != at {
		t.Errorf("the trip from during the cut is now %+v", got)
	}
}
