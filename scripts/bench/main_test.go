package main

import (
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/tool/load"
	// The nodes are built at run time; this keeps go test from caching a result past a change to them.
	_ "github.com/hailring/hailring/internal/node"
)

func TestRowsRunAloneAndAreProfiled(t *testing.T) {
	var out strings.Builder
	profiles := t.TempDir()
	args := []string{"-run", "Batch, memory", "-peers=false", "-secure", "-duration", "500ms", "-drivers", "20000", "-connections", "2", "-profile", profiles}
	if err := run(t.Context(), args, &out, t.Output()); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?s)^WORK[^\n]*\nUpdates.* µs CPU +[0-9.]*[1-9].*\nMemory.* bytes +[1-9][^\n]*\n$`).MatchString(out.String()) {
		t.Errorf("the table is\n%s", &out)
	}
	if files, _ := filepath.Glob(filepath.Join(profiles, "*.prof")); len(files) != 3*copies {
		t.Errorf("the profiles are %v", files)
	}
}

func TestRatiosFavourTheBetterSide(t *testing.T) {
	cpu, rate := row{peer: "P", target: 3, aim: 4}, row{peer: "P", higherWins: true, target: 0.8, aim: 1.2}
	for want, got := range map[string]string{
		"P 12.00\t3.00\t3, aiming for 4: met":       cpu.judge(4, 12),
		"P 4.00\t0.33\t3, aiming for 4: MISSED":     cpu.judge(12, 4),
		"P 1000\t0.90\t0.8, aiming for 1.2: met":    rate.judge(900, 1000),
		"P 1000\t0.70\t0.8, aiming for 1.2: MISSED": rate.judge(700, 1000),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"-run nearest":                    "nearby-300",
		"batch":                           "-run",
		"-nodes 2":                        "-nodes",
		"-drivers 0":                      "-drivers",
		"-run trips -etcd ./no-such-etcd": "install etcd",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

// A comparison is fair only if Redis's replicas hold the same fleet, in the keys that are searched.
func TestRedisHoldsTheFleet(t *testing.T) {
	_, missing := exec.LookPath("redis-server")
	testkit.Needs(t, "Redis", missing)
	b := &bench{redis: "redis-server", dir: t.TempDir(), load: load.Defaults()}
	b.load.Drivers, b.load.Cities = 3005, 3 // the last batches are short
	r := testkit.Must(b.startRedis(t.Context()))(t)
	defer r.Stop()
	if err := r.populate(t.Context()); err != nil {
		t.Fatal(err)
	}
	replica := testkit.Must(r.Dial(t.Context(), copies-1))(t)
	defer replica.Close()
	for driver, id := range r.ids {
		got, err := redis.Positions(replica.Do("GEOPOS", cityKey(r.fleet.City(driver)), id))
		if err != nil || got[0] == nil || geo.DistanceM(geo.Point{Lat: got[0][1], Lng: got[0][0]}, r.fleet.Position(driver, 0)) > 1 {
			t.Fatalf("%s is at %v: %v", id, got, err)
		}
	}
}
