package main

import (
	"context"
	"log/slog"

	"github.com/hailring/hailring/internal/node"
	"github.com/urfave/cli/v3"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "run one node",
		Description: "Start every node with the same --join list, then run `hailring init` once.\n" +
			"A node started later with --join takes its share by itself.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "data", Value: "hailring-data", Sources: env("data"), Usage: "`DIR` for this node's data"},
			&cli.StringFlag{Name: "http", Value: "127.0.0.1:8080", Sources: env("http"), Usage: "`ADDR` of the API"},
			&cli.StringFlag{Name: "rpc", Value: "127.0.0.1:7070", Sources: env("rpc"), Usage: "`ADDR` for calls from other nodes"},
			&cli.StringFlag{Name: "gossip", Value: "127.0.0.1:7946", Sources: env("gossip"), Usage: "`ADDR` for gossip, over TCP and UDP"},
			&cli.StringFlag{Name: "advertise", Sources: env("advertise"), Usage: "`HOST` at which other nodes reach this one, when it listens on 0.0.0.0"},
			&cli.StringSliceFlag{Name: "join", Sources: env("join"), Usage: "gossip `ADDR`s of other nodes, separated by commas; they need not be up yet"},
			&cli.StringFlag{Name: "zone", Sources: env("zone"), Usage: "`NAME` shared by nodes that may fail together"},
			&cli.BoolFlag{Name: "dev", Sources: env("dev"), Usage: "found a one-node cluster at once"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if err := needArgs(cmd, 0); err != nil {
				return err
			}
			n, err := node.Open(node.Config{
				DataDir: cmd.String("data"), HTTP: cmd.String("http"), RPC: cmd.String("rpc"), Gossip: cmd.String("gossip"),
				Advertise: cmd.String("advertise"), Join: list(cmd, "join"), Zone: cmd.String("zone"), Dev: cmd.Bool("dev"),
				Version: buildVersion(), Log: slog.New(slog.NewTextHandler(cmd.Root().ErrWriter, nil)),
			})
			if err != nil {
				return err
			}
			return n.Run(ctx)
		},
	}
}
