package client_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/hailring/hailring/client"
	hailring "github.com/hailring/hailring/internal/node"
)

// TestMain runs a real node for the examples, at $HAILRING_URL.
func TestMain(m *testing.M) {
	if err := withNode(func() { m.Run() }); err != nil {
		log.Fatal(err)
	}
}

func withNode(run func()) error {
	dir, err := os.MkdirTemp("", "hailring-examples")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	const anyPort = "127.0.0.1:0"
	n, err := hailring.Open(hailring.Config{DataDir: dir, HTTP: anyPort, RPC: anyPort, Gossip: anyPort, Dev: true, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- n.Run(ctx) }()

	c, err := client.New(client.Config{URLs: []string{n.URL()}, Timeout: 2 * time.Minute})
	if err == nil {
		err = errors.Join(c.Ready(ctx), os.Setenv("HAILRING_URL", n.URL()))
	}
	if err == nil {
		run()
	}
	stop()
	return errors.Join(err, <-stopped)
}
