package main

import (
	"context"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func learnRoadsCommand() *cli.Command {
	var lesson admin.Lesson
	flags := append(clientFlags(), jsonFlag(),
		&cli.StringFlag{Name: "name", Destination: &lesson.Map, Sources: env("name"), Usage: "`NAME` of the map (default: each one that has some of the trips)"},
		&cli.StringFlag{Name: "dropoff-time-column", Destination: &lesson.DropoffTime, Sources: env("dropoff-time-column"), Usage: "the `NAME` of the drop-off time's column, or DATE,TIME"},
	)
	return &cli.Command{
		Name:      "learn",
		Usage:     "learn the roads' speeds from a trip file that has pickup and drop-off times",
		ArgsUsage: "FILE",
		Flags:     append(flags, tripFileFlags(&lesson.Reading)...),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			lesson.Path, lesson.Progress = cmd.Args().First(), cmd.Root().ErrWriter
			taught, err := admin.Learn(ctx, api, lesson)
			if err != nil {
				return err
			}
			return printReport(cmd, taught)
		}),
	}
}
