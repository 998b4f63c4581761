// Package valhalla runs the Valhalla routing engine beside a benchmark. It needs the
// valhalla command of the npm package @valhallajs/valhallajs on the PATH.
package valhalla

import (
	"bytes"
	_ "embed" // the script
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

//go:embed ask.js
var script string

// Peer is Valhalla with the tiles of one map.
type Peer struct {
	// BuildCPU is the processor time that building the tiles took.
	BuildCPU        time.Duration
	library, config string
}

// Build makes tiles from an .osm.pbf. It skips the benchmark if Valhalla is not installed.
func Build(b testing.TB, pbf string) *Peer {
	b.Helper()
	command, err := exec.LookPath("valhalla")
	if err == nil {
		command, err = filepath.EvalSymlinks(command)
	}
	if err != nil {
		b.Skipf("this benchmark needs npm install --global --ignore-scripts @valhallajs/valhallajs: %v", err)
	}
	dir := b.TempDir()
	p := &Peer{library: filepath.Dir(filepath.Dir(command)), config: filepath.Join(dir, "config.json")}
	config := run(b, exec.Command(command, "build_config", "--mjolnir-tile-dir", dir, "--mjolnir-tile-extract", ""))
	if err := os.WriteFile(p.config, config, 0o600); err != nil {
		b.Fatal(err)
	}
	build := exec.Command(command, "build_tiles", "-c", p.config, pbf)
	run(b, build)
	p.BuildCPU = build.ProcessState.UserTime() + build.ProcessState.SystemTime()
	return p
}

// Ask sends requests, one at a time and in process, to a method of Valhalla's Actor, such as "route" or
// "traceAttributes". A refused request gets a zero answer. It also gives the mean processor time of one.
func Ask[Answer, Request any](b testing.TB, p *Peer, method string, requests []Request) ([]Answer, time.Duration) {
	b.Helper()
	input, err := json.Marshal(requests)
	if err != nil {
		b.Fatal(err)
	}
	path := filepath.Join(b.TempDir(), "answers.json") // Valhalla logs to standard output
	node := exec.Command("node", "--eval", script, p.library, p.config, method, path)
	node.Stdin = bytes.NewReader(input)
	run(b, node)
	var output struct {
		Answers []Answer
		Micros  int64
	}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &output)
	}
	if err != nil {
		b.Fatal(err)
	}
	return output.Answers, time.Duration(output.Micros) * time.Microsecond / time.Duration(len(requests))
}

func run(b testing.TB, command *exec.Cmd) []byte {
	b.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%s", command.Path, err, &stderr)
	}
	return output
}
