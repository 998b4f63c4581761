package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/hailring/hailring/internal/tool/simulate"
	"github.com/hailring/hailring/internal/tool/tripfile"
)

func simulateCommand() *cli.Command {
	var config simulate.Config
	var reading tripfile.Options
	flags := []cli.Flag{
		&cli.IntFlag{Name: "drivers", Required: true, HideDefault: true, Destination: &config.Drivers, Sources: env("drivers"), Usage: "how many cars to simulate"},
		&cli.FloatFlag{Name: "speed-kmh", Value: 18, Destination: &config.SpeedKmh, Sources: env("speed-kmh"), Usage: "how fast the cars drive where there is no map"},
		roadsFlag(),
		&cli.BoolFlag{Name: "match-by-great-circle", Destination: &config.IgnoreRoads, Sources: env("match-by-great-circle"), Usage: "hide --roads from the matcher, to see what a map is worth"},
		&cli.DurationFlag{Name: "max-wait", Value: 480 * time.Second, Destination: &config.MaxWait, Sources: env("max-wait"), Usage: "the longest time from request to pickup"},
		&cli.BoolFlag{Name: "pool", Destination: &config.Pool, Sources: env("pool"), Usage: "let riders share cars"},
		&cli.IntFlag{Name: "seats", Value: 4, Destination: &config.Seats, Sources: env("seats"), Usage: "how many riders fit in a car"},
		&cli.FloatFlag{Name: "max-detour", Value: 0.4, Destination: &config.MaxDetour, Sources: env("max-detour"), Usage: "the most extra time on board, as a `FRACTION` of the direct time"},
		&cli.StringFlag{Name: "policy", Value: "batch", Destination: (*string)(&config.Policy), Sources: env("policy"), Usage: "the `POLICY`: batch, or nearest as a baseline that never shares"},
		&cli.DurationFlag{Name: "match-interval", Value: 4 * time.Second, Destination: &config.MatchInterval, Sources: env("match-interval"), Usage: "the least virtual time between matching rounds"},
		&cli.StringFlag{Name: "out", TakesFile: true, Sources: env("out"), Usage: "write what became of each request to a CSV `FILE`"},
		&cli.StringFlag{Name: "report", TakesFile: true, Sources: env("report"), Usage: "compare policies and fleet sizes in an HTML `FILE`"},
		&cli.StringSliceFlag{Name: "fleets", DefaultText: "half, and one and a half times, --drivers", Sources: env("fleets"), Usage: "the report's other fleet `SIZES`, separated by commas"},
		jsonFlag(),
	}
	return &cli.Command{
		Name:      "simulate",
		Usage:     "run a trip file through the matcher in virtual time, with no cluster",
		ArgsUsage: "FILE",
		Flags:     append(flags, tripFileFlags(&reading)...),
		Action: withArgs(1, func(ctx context.Context, cmd *cli.Command) error {
			return runSimulation(ctx, cmd, config, reading)
		}),
	}
}

func runSimulation(ctx context.Context, cmd *cli.Command, config simulate.Config, reading tripfile.Options) (err error) {
	if config.Roads, err = readRoads(cmd); err != nil {
		return err
	}
	if err := config.Check(); err != nil {
		return err
	}
	fleets, err := reportFleets(cmd, config.Drivers)
	if err != nil {
		return err
	}
	if err := checkSimulationOutputs(cmd); err != nil {
		return err
	}
	file, err := tripfile.Load(cmd.Args().First(), reading)
	if err != nil {
		return err
	}
	progress := cmd.Root().ErrWriter
	fmt.Fprintf(progress, "Simulating %d requests with %d cars (time from %q, pickup %q, drop-off %q)\n",
		len(file.Trips), config.Drivers, file.Columns.Time, file.Columns.Pickup, file.Columns.Dropoff)
	result, err := simulate.Run(ctx, file, config, progress)
	if err != nil {
		return err
	}
	if err := writeFlagFile(cmd, "out", result.WriteCSV); err != nil {
		return err
	}
	err = writeFlagFile(cmd, "report", func(page io.Writer) error {
		report, err := simulate.Compare(ctx, file, result, fleets, progress)
		if err != nil {
			return err
		}
		return report.WriteHTML(page, filepath.Base(cmd.Args().First()))
	})
	if err != nil {
		return err
	}
	return printReport(cmd, result.Summary)
}

func reportFleets(cmd *cli.Command, drivers int) ([]int, error) {
	var fleets []int
	for _, item := range list(cmd, "fleets") {
		size, err := strconv.Atoi(item)
		if err != nil {
			return nil, fmt.Errorf("--fleets must be whole numbers such as 500,1000, and %q is not", item)
		}
		fleets = append(fleets, size)
	}
	if fleets != nil && cmd.String("report") == "" {
		return nil, fmt.Errorf("--fleets needs --report FILE, where the sizes are compared")
	}
	return simulate.Fleets(drivers, fleets)
}

// checkSimulationOutputs refuses, before a long run, the paths that would lose
// an input or the results.
func checkSimulationOutputs(cmd *cli.Command) error {
	for _, flag := range []string{"out", "report"} {
		path := cmd.String(flag)
		if path == "" {
			continue
		}
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		if sameFile(path, cmd.Args().First()) {
			return fmt.Errorf("--%s would overwrite the trip file %q", flag, path)
		}
		for _, input := range []string{"zones", "roads"} {
			if sameFile(path, cmd.String(input)) {
				return fmt.Errorf("--%s would overwrite the %s %q", flag, input, path)
			}
		}
	}
	if out := cmd.String("out"); out != "" && filepath.Clean(out) == filepath.Clean(cmd.String("report")) {
		return fmt.Errorf("--out and --report are both %q", out)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// writeFlagFile writes the file that a flag names, if it does. An earlier file
// is left alone if making the content fails.
func writeFlagFile(cmd *cli.Command, flag string, write func(io.Writer) error) error {
	if cmd.String(flag) == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(cmd.String(flag), content.Bytes(), 0o666)
}
