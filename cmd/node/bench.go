package main

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v3"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/load"
)

func benchCommand() *cli.Command {
	c := load.Defaults()
	return &cli.Command{
		Name:  "bench",
		Usage: "load a cluster with a moving fleet; print rates and latencies",
		Flags: append(clientFlags(),
			&cli.DurationFlag{Name: "duration", Value: c.Duration, Destination: &c.Duration, Sources: env("duration"), Usage: "how long to measure"},
			&cli.IntFlag{Name: "drivers", Value: c.Drivers, Destination: &c.Drivers, Sources: env("drivers"), Usage: "the size of the fleet"},
			&cli.IntFlag{Name: "cities", Value: c.Cities, Destination: &c.Cities, Sources: env("cities"), Usage: "how many cities the fleet is spread over"},
			&cli.FloatFlag{Name: "city-km", Value: c.CityKm, Destination: &c.CityKm, Sources: env("city-km"), Usage: "the side of a city"},
			&cli.IntFlag{Name: "batch", Value: c.Batch, Destination: &c.Batch, Sources: env("batch"), Usage: "positions in a request; 1 uses the single-heartbeat route"},
			&cli.FloatFlag{Name: "rate", DefaultText: "flat out", Destination: &c.Rate, Sources: env("rate"), Usage: "positions a second"},
			&cli.IntFlag{Name: "connections", Value: c.Connections, Destination: &c.Connections, Sources: env("connections"), Usage: "updates in flight, and as many queries"},
			&cli.BoolFlag{Name: "still", Destination: &c.Still, Sources: env("still"), Usage: "send no positions once the fleet is placed, to measure queries alone"},
			&cli.BoolFlag{Name: "nearby", Destination: &c.Nearby, Sources: env("nearby"), Usage: "also send nearby queries, flat out"},
			&cli.FloatFlag{Name: "nearby-rate", HideDefault: true, Destination: &c.NearbyRate, Sources: env("nearby-rate"), Usage: "also send this many nearby queries a second"},
			&cli.FloatFlag{Name: "radius-m", Value: c.RadiusM, Destination: &c.RadiusM, Sources: env("radius-m"), Usage: "the radius of a nearby query"},
			&cli.IntFlag{Name: "nearby-limit", Value: c.Limit, Destination: &c.Limit, Sources: env("nearby-limit"), Usage: "how many drivers a nearby query asks for"},
			&cli.BoolFlag{Name: "trips", Destination: &c.Trips, Sources: env("trips"), Usage: "also make whole trips, flat out; they stay in the cluster's history and ledger"},
			&cli.FloatFlag{Name: "trip-rate", HideDefault: true, Destination: &c.TripRate, Sources: env("trip-rate"), Usage: "also make this many whole trips a second"},
			&cli.IntFlag{Name: "trip-clients", Value: c.TripClients, Destination: &c.TripClients, Sources: env("trip-clients"), Usage: "trips under way at once"},
			jsonFlag(),
		),
		// The client only validates --url and --token: load has its own transport.
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, _ *client.Client) error {
			c.URLs, c.Token = list(cmd, "url"), cmd.String("token")
			report, err := load.Run(ctx, c)
			if report == nil {
				return err
			}
			return cmp.Or(err, printReport(cmd, report))
		}),
	}
}
