package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/tool/load"
	"github.com/hailring/hailring/internal/tool/localcluster"
)

const (
	maxNodes = 12
	// settle lets the last copies arrive, which takes up to 100 ms, so that
	// their CPU and memory are counted.
	settle = 300 * time.Millisecond
	day    = 24 * time.Hour
)

// hailring is a cluster of processes, with a tariff, so that every trip is billed.
type hailring struct {
	bench   // a copy, whose load names this cluster
	name    string
	cluster *localcluster.Cluster
	api     *client.Client
}

func (b *bench) startHailring(ctx context.Context, name string) (h *hailring, err error) {
	h = &hailring{bench: *b, name: name}
	if h.dir, err = os.MkdirTemp(b.dir, name); err != nil {
		return nil, err
	}
	var node localcluster.NodeConfig
	if b.secure {
		file := filepath.Join(h.dir, "secret")
		if h.load.Token, err = newSecret(file); err != nil {
			return nil, err
		}
		node.Args = []string{"--secret-file", file}
	}
	h.cluster, err = localcluster.Start(ctx, localcluster.Config{
		Binary: b.binary, Dir: h.dir, Nodes: slices.Repeat([]localcluster.NodeConfig{node}, b.nodes), Token: h.load.Token,
	})
	if err != nil {
		return nil, err
	}
	h.load.URLs = h.cluster.URLs()
	if h.api, err = client.New(client.Config{URLs: h.load.URLs, Token: h.load.Token}); err == nil {
		_, err = h.api.PutTariff(ctx, client.DefaultTariff, client.Tariff{
			Currency: "USD", TimeZone: "UTC", Base: 250, PerKm: 150, PerMinute: 30, CommissionPercent: 20,
			Periods: []client.Period{}, ZoneFees: []client.ZoneFee{}, FlatFares: []client.FlatFare{},
		})
	}
	if err != nil {
		h.Stop()
		return nil, err
	}
	return h, nil
}

// newSecret writes a secret, and gives an operator's token for it.
func newSecret(file string) (string, error) {
	if err := os.WriteFile(file, []byte(auth.GenerateSecret()), 0o600); err != nil {
		return "", err
	}
	loaded, err := auth.LoadSecret(file)
	if err != nil {
		return "", err
	}
	return auth.Sign(loaded.TokenKeys()[0], auth.Caller{Role: auth.Operator}, time.Now().Add(2*day))
}

func (h *hailring) Stop() {
	h.cluster.Kill()
	_ = os.RemoveAll(h.dir) // or else with its parent, at the end
}

func (h *hailring) running() []*localcluster.Node {
	return slices.DeleteFunc(slices.Clone(h.cluster.Nodes), func(node *localcluster.Node) bool { return !node.Running() })
}

func (h *hailring) pids() (pids []int) {
	for _, node := range h.running() {
		pids = append(pids, node.PID())
	}
	return pids
}

// populate reports the fleet, and keeps it from expiring while it stands still.
func (h *hailring) populate(ctx context.Context) error { return h.populateFor(ctx, day.Seconds()) }

func (h *hailring) populateFor(ctx context.Context, ttlS float64) error {
	if _, err := h.api.PatchSettings(ctx, client.SettingsPatch{PositionTTLS: &ttlS}); err != nil {
		return err
	}
	defer time.Sleep(settle)
	return load.Populate(ctx, h.load)
}

func (h *hailring) updates(ctx context.Context, batch int) (cost, error) {
	// A moving fleet pays for expiry as it would in service.
	if err := h.populateFor(ctx, settings.Defaults().PositionTTLS); err != nil {
		return cost{}, err
	}
	config := h.load
	config.Batch = batch
	return h.measure(ctx, config, func(report *load.Report) *load.Stats { return report.Updates })
}

func (h *hailring) nearby(ctx context.Context, radiusM float64) (cost, error) {
	config := h.load
	config.Still, config.Nearby, config.RadiusM = true, true, radiusM
	return h.measure(ctx, config, func(report *load.Report) *load.Stats { return report.Nearby })
}

// measure charges all the nodes' CPU to one kind of work, none of which may fail.
func (h *hailring) measure(ctx context.Context, config load.Config, kind func(*load.Report) *load.Stats) (cost, error) {
	awaitProfiles := h.startProfiles(ctx, config.Duration)
	c, err := meter(h.pids(), func() (cost, error) {
		report, err := load.Measure(ctx, config)
		if err = cmp.Or(err, ctx.Err(), h.cluster.Crashed()); err != nil {
			return cost{}, err
		}
		time.Sleep(settle)
		stats := kind(report)
		if stats.Errors > 0 || stats.Partial > 0 {
			return cost{}, fmt.Errorf("of %d requests, %d were answered in part and %d failed: %s", stats.Requests, stats.Partial, stats.Errors, stats.FirstError)
		}
		if err := report.Err(); err != nil {
			h.logf("%s: in the background, %v", h.name, err)
		}
		return cost{operations: float64(stats.Count), seconds: report.ElapsedS, found: stats.Found}, nil
	})
	return c, cmp.Or(err, awaitProfiles())
}
