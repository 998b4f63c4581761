package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/hailring/hailring/internal/tool/demo"
)

func demoCommand() *cli.Command {
	var config demo.Config
	return &cli.Command{
		Name:  "demo",
		Usage: "run three local nodes, a simulated city and the console",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "duration", DefaultText: "until Ctrl-C", Destination: &config.Duration, Sources: env("duration"), Usage: "stop after this long"},
			&cli.IntFlag{Name: "port", Value: 8080, Destination: &config.HTTPPort, Sources: env("port"), Usage: "the console's port, and the nodes take the next three; one that is taken is replaced by a free one"},
			&cli.IntFlag{Name: "regions", Value: 1, Destination: &config.Regions, Sources: env("regions"), Usage: "2 splits the city between two clusters, whose link can be cut"},
			roadsFlag(),
		},
		Action: withArgs(0, func(ctx context.Context, cmd *cli.Command) (err error) {
			if config.Binary, err = os.Executable(); err != nil {
				return err
			}
			config.Out, config.Roads = cmd.Root().Writer, cmd.String("roads")
			return demo.Run(ctx, config)
		}),
	}
}
