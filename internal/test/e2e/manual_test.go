package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yuin/goldmark/ast"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/geo/road/town"
	"github.com/hailring/hailring/internal/test/testkit"
)

// step is a page's sh block, with the text block that follows it.
type step struct{ commands, output string }

func (p page) steps() (steps []step) {
	for _, block := range nodesOf[*ast.FencedCodeBlock](p.root) {
		switch text := string(block.Lines().Value(p.source)); string(block.Language(p.source)) {
		case "sh":
			steps = append(steps, step{commands: text})
		case "text":
			steps[len(steps)-1].output = text
		}
	}
	return steps
}

// The binary is built already, and `make test` would never end, so make only checks its targets.
const preamble = `set -euo pipefail
make() { command make -n -C "$REPOSITORY" "$@" >/dev/null; }
`

// A generated town stands in for the extract that the tutorial's reader downloads.
const tutorialMap = "monaco-latest.osm.pbf"

var tutorialTown = town.Plan{Centre: geo.Point{Lat: 43.7364, Lng: 7.42}, Blocks: 10}

const endOfStep = "--- end of step ---\n"

func TestTheManualsCommandsPrintWhatItSays(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"bash", "make", "curl", "jq", "ps"} {
		_, err := exec.LookPath(tool)
		testkit.Needs(t, tool, err)
	}
	for _, name := range []string{"README.md", "docs/tutorial.md"} {
		t.Run(name, func(t *testing.T) {
			steps, script := readPage(t, name).steps(), preamble
			for _, s := range steps {
				script += s.commands + "printf -- '" + endOfStep + "'\n"
			}
			outputs, compared := strings.Split(runAsReader(t, script), endOfStep), 0
			for i, s := range steps {
				if s.output == "" {
					continue
				}
				if compared++; outputs[i] != s.output {
					t.Errorf("%s\nprinted\n%s\nand the page says\n%s", s.commands, outputs[i], s.output)
				}
			}
			if compared == 0 {
				t.Error("the page shows no output")
			}
		})
	}
}

// runAsReader runs a script in what looks like a built checkout, with free ports in place of the defaults.
func runAsReader(t *testing.T, script string) (stdout string) {
	root, err := filepath.Abs(testkit.Repository())
	check(t, err)
	dir, port := t.TempDir(), freeClusterPorts(t)
	check(t, os.Symlink(filepath.Dir(binary), filepath.Join(dir, "bin")))
	check(t, os.Symlink(filepath.Join(root, "scripts"), filepath.Join(dir, "scripts")))
	check(t, os.WriteFile(filepath.Join(dir, tutorialMap), tutorialTown.XML(), 0o600))
	for i := range 3 {
		script = strings.ReplaceAll(script, loopback(8080+i), loopback(port+i))
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"), "REPOSITORY=" + root, fmt.Sprint("CLUSTER_PORT=", port),
		"HAILRING_HTTP=" + loopback(port), "HAILRING_RPC=" + anyPort, "HAILRING_GOSSIP=" + anyPort,
	}
	t.Cleanup(func() {
		stop := exec.Command("bash", "-c", "scripts/cluster stop")
		stop.Dir, stop.Env = dir, env
		check(t, stop.Run())
	})

	// Files, not pipes, since what the script leaves in the background would hold a pipe open.
	out, outErr := os.Create(filepath.Join(dir, "stdout"))
	log, logErr := os.Create(filepath.Join(dir, "stderr"))
	check(t, cmp.Or(outErr, logErr))
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, env, out, log
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, shell.Start())
	runErr := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // the group may be empty

	printed, outErr := os.ReadFile(out.Name())
	logged, logErr := os.ReadFile(log.Name())
	if err := errors.Join(runErr, outErr, logErr, out.Close(), log.Close()); err != nil {
		t.Fatalf("%v, after printing\n%s\nand logging\n%s", err, printed, logged)
	}
	return string(printed)
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// freeClusterPorts finds a CLUSTER_PORT for three nodes, below the ports that localcluster gives out.
func freeClusterPorts(t *testing.T) int {
search:
	for range 100 {
		first := 10_000 + rand.N(1_700)
		for _, offset := range []int{0, 1, 2, 100, 101, 102, 200, 201, 202} {
			listener, err := net.Listen("tcp", loopback(first+offset))
			if err != nil {
				continue search
			}
			check(t, listener.Close())
		}
		return first
	}
	t.Fatal("found no free ports")
	return 0
}
