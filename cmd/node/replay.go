package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/geo/road"
	"github.com/hailring/hailring/internal/service/roads"
	"github.com/hailring/hailring/internal/service/roads/osmfile"
	"github.com/hailring/hailring/internal/tool/progress"
	"github.com/hailring/hailring/internal/tool/replay"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

func replayCommand() *cli.Command {
	var config replay.FileConfig
	flags := append(clientFlags(),
		&cli.IntFlag{Name: "drivers", Required: true, HideDefault: true, Destination: &config.Drivers, Sources: env("drivers"), Usage: "how many cars to simulate"},
		&cli.FloatFlag{Name: "speed", Value: 10, Destination: &config.Speed, Sources: env("speed"), Usage: "play `FACTOR` times faster than the file"},
		&cli.FloatFlag{Name: "speed-kmh", Value: 18, Destination: &config.SpeedKmh, Sources: env("speed-kmh"), Usage: "how fast the cars drive where there is no map"},
		roadsFlag(),
		&cli.DurationFlag{Name: "max-wait", Value: 480 * time.Second, Destination: &config.MaxWait, Sources: env("max-wait"), Usage: "a rider with no driver after this long gives up"},
		jsonFlag(),
	)
	return &cli.Command{
		Name:      "replay",
		Usage:     "drive a cluster with simulated cars and the riders of a trip file",
		ArgsUsage: "FILE",
		Flags:     append(flags, tripFileFlags(&config.Reading)...),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) (err error) {
			if config.Roads, err = readRoads(cmd); err != nil {
				return err
			}
			config.Path, config.Progress = cmd.Args().First(), cmd.Root().ErrWriter
			report, err := replay.File(ctx, api, config)
			if report == nil {
				return err
			}
			return cmp.Or(err, printReport(cmd, report))
		}),
	}
}

func roadsFlag() cli.Flag {
	return &cli.StringFlag{Name: "roads", TakesFile: true, Sources: env("roads"), Usage: "drive on the streets of an OpenStreetMap `FILE`"}
}

// readRoads gives nil without --roads.
func readRoads(cmd *cli.Command) (*roads.Map, error) {
	path, out := cmd.String("roads"), cmd.Root().ErrWriter
	if path == "" {
		return nil, nil
	}
	graph, err := osmfile.Open(path, progress.Terminal(out))
	if err != nil {
		return nil, fmt.Errorf("--roads: %w", err)
	}
	streets := roads.NewMap(filepath.Base(path), graph, time.UTC)
	fmt.Fprintf(out, "Driving on %.0f km of roads, %s\n", streets.Summary.LengthM/1000, road.Credit)
	return streets, nil
}

// tripFileFlags say how to read a trip file.
func tripFileFlags(options *tripfile.Options) []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "limit", DefaultText: "all", Destination: &options.Limit, Sources: env("limit"), Usage: "read only the first `ROWS` data rows"},
		&cli.StringFlag{Name: "time-column", Destination: &options.Columns.Time, Sources: env("time-column"), Usage: "the `NAME` of the column that says when a trip began, or DATE,TIME"},
		&cli.StringFlag{Name: "pickup-columns", Destination: &options.Columns.Pickup, Sources: env("pickup-columns"), Usage: "the pickup's columns as `LAT,LNG`, or one of WKT points or zone ids"},
		&cli.StringFlag{Name: "dropoff-columns", Destination: &options.Columns.Dropoff, Sources: env("dropoff-columns"), Usage: "the drop-off's columns as `LAT,LNG`, or one of WKT points or zone ids"},
		&cli.StringFlag{Name: "date-order", Destination: (*string)(&options.DateOrder), Sources: env("date-order"), Usage: "the `ORDER` of dates like 01/02/2024: dmy or mdy"},
		&cli.StringFlag{Name: "zones", TakesFile: true, Destination: &options.Zones.Path, Sources: env("zones"), Usage: "place trips that have only zone ids inside the zones of a GeoJSON `FILE`"},
		&cli.StringFlag{Name: "zone-property", Value: tripfile.DefaultZoneProperty, Destination: &options.Zones.Property, Sources: env("zone-property"), Usage: "the `PROPERTY` that holds a zone's id"},
		&cli.Uint64Flag{Name: "seed", Value: 1, Destination: &options.Zones.Seed, Sources: env("seed"), Usage: "the `NUMBER` that decides where in its zone each trip is placed"},
	}
}
