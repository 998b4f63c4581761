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
			"A node started later with --join takes its share by itself.\n" +
			"Without --secret-file, every address must be on loopback.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "data", Value: "hailring-data", Sources: env("data"), Usage: "`DIR` for this node's data"},
			&cli.StringFlag{Name: "http", Value: "127.0.0.1:8080", Sources: env("http"), Usage: "`ADDR` of the API"},
			&cli.StringFlag{Name: "rpc", Value: "127.0.0.1:7070", Sources: env("rpc"), Usage: "`ADDR` for calls from other nodes"},
			&cli.StringFlag{Name: "gossip", Value: "127.0.0.1:7946", Sources: env("gossip"), Usage: "`ADDR` for gossip, over TCP and UDP"},
			&cli.StringFlag{Name: "advertise", Sources: env("advertise"), Usage: "`HOST` at which other nodes reach this one, when it listens on 0.0.0.0"},
			&cli.StringSliceFlag{Name: "join", Sources: env("join"), Usage: "gossip `ADDR`s of other nodes, separated by commas; they need not be up yet"},
			&cli.StringFlag{Name: "zone", Sources: env("zone"), Usage: "`NAME` shared by nodes that may fail together"},
			&cli.StringFlag{Name: "stripe-key", Sources: env("stripe-key"), Usage: "Stripe's secret `KEY`, to charge cards; the variable keeps it out of the process list"},
			&cli.StringFlag{Name: "stripe-url", Sources: env("stripe-url"), Usage: "`URL` of a stand-in for Stripe's API, such as stripe-mock"},
			&cli.StringFlag{Name: "nats", Sources: env("nats"), Usage: "`URL` of NATS JetStream, to publish events and positions to; the same on every node"},
			&cli.BoolFlag{Name: "dev", Sources: env("dev"), Usage: "found a one-node cluster at once"},
			secretFileFlag(),
			&cli.StringFlag{Name: "tls-cert", Sources: env("tls-cert"), Usage: "PEM `FILE` with the certificate chain, to serve the API over HTTPS"},
			&cli.StringFlag{Name: "tls-key", Sources: env("tls-key"), Usage: "PEM `FILE` with that certificate's key"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if err := needArgs(cmd, 0); err != nil {
				return err
			}
			clusterSecret, err := loadSecret(cmd)
			if err != nil {
				return err
			}
			n, err := node.Open(node.Config{
				DataDir: cmd.String("data"), HTTP: cmd.String("http"), RPC: cmd.String("rpc"), Gossip: cmd.String("gossip"),
				Advertise: cmd.String("advertise"), Join: list(cmd, "join"), Zone: cmd.String("zone"), Dev: cmd.Bool("dev"),
				Secret: clusterSecret, TLSCert: cmd.String("tls-cert"), TLSKey: cmd.String("tls-key"),
				StripeKey: cmd.String("stripe-key"), StripeURL: cmd.String("stripe-url"),
				NATS: cmd.String("nats"), Version: buildVersion(), Log: slog.New(slog.NewTextHandler(cmd.Root().ErrWriter, nil)),
			})
			if err != nil {
				return err
			}
			return n.Run(ctx)
		},
	}
}
