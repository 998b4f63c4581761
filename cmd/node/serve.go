package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/payment"
	"github.com/urfave/cli/v3"
)

func serveCommand() *cli.Command {
	limits := admission.DefaultLimits()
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
			&cli.DurationFlag{Name: "stripe-poll", Value: payment.DefaultPoll, Sources: env("stripe-poll"), Validator: checkStripePoll, Usage: "`INTERVAL` at which to look for disputes and refunds at Stripe"},
			&cli.StringFlag{Name: "nats", Sources: env("nats"), Usage: "`URL` of NATS JetStream, to publish events and positions to; the same on every node"},
			&cli.StringSliceFlag{Name: "webhook-allow", Sources: env("webhook-allow"), Usage: "private `RANGE`s that webhooks may call, such as 10.1.0.0/16; the same on every node"},
			&cli.StringSliceFlag{Name: "cors-origins", Sources: env("cors-origins"), Usage: "`ORIGIN`s of web pages that may call the API, such as https://app.example.com"},
			&cli.BoolFlag{Name: "dev", Sources: env("dev"), Usage: "found a one-node cluster at once, and let webhooks call loopback"},
			secretFileFlag(),
			&cli.StringFlag{Name: "tls-cert", Sources: env("tls-cert"), Usage: "PEM `FILE` with the certificate chain, to serve the API over HTTPS"},
			&cli.StringFlag{Name: "tls-key", Sources: env("tls-key"), Usage: "PEM `FILE` with that certificate's key"},
			limitFlag("person-rate", &limits.PersonRate, "requests a second from one driver or rider"),
			limitFlag("backend-rate", &limits.BackendRate, "requests a second from one backend"),
			limitFlag("max-polls", &limits.Polls, "open long-polls"),
			limitFlag("max-connections", &limits.Connections, "open connections to the API"),
			&cli.StringFlag{Name: "log-level", Value: "info", Sources: env("log-level"), Usage: "`LEVEL`: debug, info, warn or error; debug logs every request"},
			&cli.StringFlag{Name: "log-format", Value: "text", Sources: env("log-format"), Usage: "`FORMAT`: text or json"},
		},
		Action: withArgs(0, func(ctx context.Context, cmd *cli.Command) error {
			clusterSecret, err := loadSecret(cmd)
			if err != nil {
				return err
			}
			log, err := newLog(cmd)
			if err != nil {
				return err
			}
			n, err := node.Open(node.Config{
				DataDir: cmd.String("data"), HTTP: cmd.String("http"), RPC: cmd.String("rpc"), Gossip: cmd.String("gossip"),
				Advertise: cmd.String("advertise"), Join: list(cmd, "join"), Zone: cmd.String("zone"), Dev: cmd.Bool("dev"),
				Secret: clusterSecret, TLSCert: cmd.String("tls-cert"), TLSKey: cmd.String("tls-key"),
				StripeKey: cmd.String("stripe-key"), StripeURL: cmd.String("stripe-url"), StripePoll: cmd.Duration("stripe-poll"),
				WebhookAllow: list(cmd, "webhook-allow"), CORSOrigins: list(cmd, "cors-origins"),
				NATS: cmd.String("nats"), Version: buildVersion(), Log: log, Limits: limits,
			})
			if err != nil {
				return err
			}
			keepGCHeadroom()
			return n.Run(ctx)
		}),
	}
}

func checkStripePoll(every time.Duration) error {
	if every < time.Second || every > 10*time.Minute {
		return errors.New("it must be from 1s to 10m")
	}
	return nil
}

func limitFlag(name string, limit *int, what string) cli.Flag {
	return &cli.IntFlag{
		Name: name, Value: *limit, Destination: limit, Sources: env(name), Usage: "at most `N` " + what + "; 0 is no limit",
		Validator: func(n int) error {
			if n < 0 {
				return errors.New("must be 0 or more")
			}
			return nil
		},
	}
}

func newLog(cmd *cli.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(cmd.String("log-level"))) != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", cmd.String("log-level"))
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := cmd.String("log-format"); strings.ToLower(format) {
	case "text":
		return slog.New(slog.NewTextHandler(cmd.Root().ErrWriter, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(cmd.Root().ErrWriter, options)), nil
	default:
		return nil, fmt.Errorf("--log-format must be text or json, not %q", format)
	}
}
