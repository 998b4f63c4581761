package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	// The nodes are built at run time; this keeps go test from caching a result past a change to them.
	_ "github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
)

// asMain makes the test binary act as the command, which re-executes itself.
const asMain = "CHAOS_TEST_AS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asMain) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func runChaos(t *testing.T, args ...string) (string, error) {
	t.Helper()
	self := testkit.Must(os.Executable())(t)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), asMain+"=1")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestAShortRun(t *testing.T) {
	dir := testkit.Must(os.MkdirTemp("", "hailring-chaos-test-"))(t) // not t.TempDir, so that a failure is kept
	output, err := runChaos(t, "--duration", "10s", "--partitions", "8", "--faults", "partition,add,kill-all", "--no-upgrade", "--dir", dir, "--keep")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	defer os.RemoveAll(dir)
	t.Log(output)
	if !strings.Contains(output, " partition\n") && !strings.Contains(output, "partitions are left out") {
		t.Error("there was neither a partition nor a notice")
	}

	kept, err := filepath.Glob(filepath.Join(dir, "*", "history.json"))
	if err != nil || len(kept) != 1 {
		t.Fatalf("the kept histories are %v, %v", kept, err)
	}
	if again, err := runChaos(t, "--check", kept[0]); err != nil || again == "" || !strings.Contains(output, again) {
		t.Errorf("checking the kept history gave %v\n%s", err, again)
	}
}

func TestAShortRunOfTwoRegions(t *testing.T) {
	dir := testkit.Must(os.MkdirTemp("", "hailring-chaos-test-"))(t)
	output, err := runChaos(t, "--regions", "2", "--duration", "10s", "--partitions", "4", "--faults", "reclaim,cut", "--dir", dir)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	defer os.RemoveAll(dir)
	t.Log(output)
}

func TestFailuresNameTheirCause(t *testing.T) {
	idle := filepath.Join(t.TempDir(), "history.json")
	if err := os.WriteFile(idle, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		`no kind "flood"`:  {"--faults", "kill, flood"},
		`no kind "add"`:    {"--regions", "2", "--faults", "add"},
		"--regions must":   {"--regions", "3"},
		"the firewall":     {"--parallel", "2"},
		"--nodes must be":  {"--nodes", "2"},
		"--duration must":  {"--duration", "0s"},
		"is not a history": {"--check", "main.go"},
		"too little work":  {"--check", idle},
	} {
		if output, err := runChaos(t, args...); err == nil || !strings.Contains(output, want) {
			t.Errorf("%v: got %v, %s; want %s", args, err, output, want)
		}
	}
}
