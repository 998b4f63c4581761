package testnode

import (
	"os"

	"github.com/hailring/hailring/internal/test/testkit"
)

// DataDir is the directory that a node starts on.
func (c *Cluster) DataDir(i int) string { return c.nodes[i].config.DataDir }

// CopyDisk stops a node, and gives a copy of its data directory.
func (c *Cluster) CopyDisk(i int) string {
	c.t.Helper()
	c.Stop(i)
	dir := c.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(c.DataDir(i))); err != nil {
		c.t.Fatal(err)
	}
	return dir
}

// SwapDisk stops a node, and has it start on another directory from now on, which it may refuse.
func (c *Cluster) SwapDisk(i int, dir string) {
	c.Stop(i)
	c.nodes[i].config.DataDir = dir
	c.nodes[i].mayFail.Store(true)
}

// AddOn is Add for a node on a given directory, which it may refuse.
func (c *Cluster) AddOn(dir string) int {
	c.t.Helper()
	i := c.define()
	c.SwapDisk(i, dir)
	c.Restart(i)
	return i
}

// AwaitExit waits until a node stops by itself, and gives the reason.
func (c *Cluster) AwaitExit(i int) error {
	c.t.Helper()
	testkit.Await(c.t, "a node to stop by itself", func() bool { return !c.Running(i) })
	return c.nodes[i].exit
}
