package clustertest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

// home has digits that nothing else in a log has.
var home = client.Point{Lat: 61.234567, Lng: 87.654321}

func TestSecretChangesWhileTheClusterServes(t *testing.T) {
	oldLine, newLine := auth.GenerateSecret(), auth.GenerateSecret()
	parse := func(lines ...string) *auth.Secret {
		return testkit.Must(auth.ParseSecret(strings.Join(lines, "\n")))(t)
	}
	sign := func(line string) string {
		return testkit.Must(auth.Sign(parse(line).TokenKeys()[0], auth.Caller{Role: auth.Operator}, time.Now().Add(time.Hour)))(t)
	}
	oldToken, newToken := sign(oldLine), sign(newLine)

	logFile := testkit.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	t.Cleanup(func() { logFile.Close() })
	logged := func() string { return string(testkit.Must(os.ReadFile(logFile.Name()))(t)) }
	log := slog.New(slog.NewTextHandler(logFile, &slog.HandlerOptions{Level: slog.LevelDebug}))

	var secrets []*auth.Secret // a stopped node's is overwritten, as its file would be
	c := testnode.New(t, func(_ int, config *node.Config) {
		config.Secret, config.Log = parse(oldLine), log
		secrets = append(secrets, config.Secret)
	})
	connect := func(bearer string, urls ...string) *client.Client {
		api := testkit.Must(client.New(client.Config{URLs: urls, Token: bearer}))(t)
		t.Cleanup(api.Close)
		return api
	}
	awaitHealthy := func(bearer string) {
		for _, url := range c.URLs() {
			api := connect(bearer, url)
			testkit.Await(t, "a healthy cluster", func() bool { return testkit.Must(api.Cluster(t.Context()))(t).Healthy })
		}
	}
	for range 3 {
		c.Add()
	}
	testkit.Must(connect(oldToken, c.URLs()[2]).Init(t.Context(), client.InitRequest{Partitions: 4}))(t)
	awaitHealthy(oldToken)

	for _, step := range []struct {
		lines  []string
		bearer string
	}{{[]string{oldLine, newLine}, oldToken}, {[]string{newLine, oldLine}, newToken}, {[]string{newLine}, newToken}} {
		for i := range 3 {
			c.Stop(i)
			// The two that are left, one of them often a step ahead, must make a quorum.
			rideOnce(t, connect(step.bearer, c.URLs()[(i+1)%3]))
			*secrets[i] = *parse(step.lines...)
			c.Restart(i)
			awaitHealthy(step.bearer)
		}
	}

	t.Run("the old secret is shut out", func(t *testing.T) {
		if _, err := connect(oldToken, c.URLs()...).Cluster(t.Context()); err == nil {
			t.Error("its token works")
		}
		stale := c.Add()
		testkit.Await(t, "the refusal", func() bool { return strings.Contains(logged(), "has another secret") })
		c.Stop(stale)
		if nodes := testkit.Must(connect(newToken, c.URLs()[0]).Cluster(t.Context()))(t).Nodes; len(nodes) != 3 {
			t.Errorf("its node got in: %+v", nodes)
		}
	})

	t.Run("the log has no secret or coordinate", func(t *testing.T) {
		api := connect(newToken, c.URLs()[:3]...)
		if _, err := api.Heartbeat(t.Context(), "driver", client.Fix{Lat: 100 + home.Lat, Lng: home.Lng}); err == nil {
			t.Error("a bad fix was taken")
		}
		_, _ = connect(oldToken, c.URLs()[0]).Nearby(t.Context(), client.NearbyQuery{Center: home})
		for i := range 3 {
			c.Stop(i)
		}
		private := []string{oldLine, newLine, oldToken, newToken, "61.234", "87.654"}
		for _, key := range append(parse(oldLine, newLine).TokenKeys(), parse(oldLine, newLine).GossipKeys()...) {
			private = append(private, fmt.Sprintf("%x", key), fmt.Sprintf("%d", key))
		}
		for line := range strings.Lines(logged()) {
			for _, text := range private {
				if strings.Contains(line, text) {
					t.Errorf("%q is in %s", text, line)
				}
			}
		}
	})
}

func rideOnce(t *testing.T, api *client.Client) {
	t.Helper()
	driver := client.DriverAction{DriverID: "driver"}
	trip := testkit.Must(testnode.RequestAgain(t.Context(), api, client.TripRequest{RiderID: "rider", Pickup: home, Dropoff: client.Point{Lat: 61.2349, Lng: 87.6549}}))(t)
	testkit.Must(testnode.AwaitOffer(t.Context(), api, trip.ID, driver.DriverID, home))(t)
	testkit.Must(api.Accept(t.Context(), trip.ID, driver))(t)
	testkit.Must(api.Start(t.Context(), trip.ID, driver))(t)
	testkit.Must(api.Complete(t.Context(), trip.ID, driver))(t)
}
