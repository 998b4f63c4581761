package simtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

const (
	inNamespace = "SIMTEST_IN_MOUNT_NAMESPACE"
	diskBytes   = 4 << 20
	waitTimeout = 3 * time.Minute
)

func TestAFullDiskStopsARealProcess(t *testing.T) {
	t.Parallel()
	if os.Getenv(inNamespace) == "" {
		rerunInMountNamespace(t)
		return
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	small := filepath.Join(dir, "node1")
	must(os.Mkdir(small, 0o700))
	testkit.Needs(t, "to mount a small disk", syscall.Mount("tmpfs", small, "tmpfs", 0, fmt.Sprint("size=", diskBytes)))
	defer func() { must(syscall.Unmount(small, syscall.MNT_DETACH)) }()
	binary, err := localcluster.Build(t.Context(), t.TempDir())
	must(err)

	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	nodes, err := localcluster.Start(ctx, localcluster.Config{Binary: binary, Dir: dir, Nodes: make([]localcluster.NodeConfig, 3), Partitions: 4})
	must(err)
	defer nodes.Stop()
	victim := nodes.Nodes[0]
	others, err := client.New(client.Config{URLs: nodes.URLs()[1:]})
	must(err)
	defer others.Close()
	var trips []string
	book := func() {
		place := client.Point{Lat: 48, Lng: 11}
		trip, err := others.RequestTrip(ctx, client.TripRequest{RiderID: fmt.Sprint("rider", len(trips)), Pickup: place, Dropoff: place})
		must(err)
		trips = append(trips, trip.ID)
	}

	ballast := filepath.Join(small, "ballast")
	if err := os.WriteFile(ballast, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	for victim.Running() {
		book()
	}
	checkExitLogs(t, nodes, 1)
	book()

	must(victim.Start()) // while the disk is still full
	for victim.Running() && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	checkExitLogs(t, nodes, 2)

	must(os.Remove(ballast))
	must(victim.Start())
	must(nodes.AwaitHealthy(ctx))
	for _, id := range trips {
		_, err := others.Trip(ctx, id)
		must(err)
	}
}

// checkExitLogs expects one line about the disk for each exit of the first node.
func checkExitLogs(t *testing.T, nodes *localcluster.Cluster, exits int) {
	t.Helper()
	victim := nodes.Nodes[0]
	if err := nodes.Crashed(); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		t.Fatalf("the node's end: %v", err)
	}
	log := testkit.Must(os.ReadFile(victim.LogPath))(t)
	text := string(log)
	if strings.Count(text, "hailring: the disk under "+victim.DataDir+" is full or failing") != exits ||
		!strings.HasSuffix(text, "no space left on device\n") || strings.Contains(text, "goroutine ") {
		t.Fatalf("after %d exits the node has logged:\n%s", exits, text)
	}
}

// rerunInMountNamespace runs the test again where its mounts are seen by no
// other process, and go when it ends.
func rerunInMountNamespace(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inNamespace+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, syscall.EPERM), errors.Is(err, syscall.EACCES):
		testkit.Needs(t, "root, for a mount namespace", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case strings.Contains(string(output), "--- SKIP"):
		t.Skip(string(output))
	}
}
