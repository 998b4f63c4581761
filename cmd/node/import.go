package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func importCommand() *cli.Command {
	return &cli.Command{
		Name:   "import",
		Usage:  "register vehicles from a CSV file",
		Action: showSubcommands,
		Commands: []*cli.Command{{
			Name:      "vehicles",
			Usage:     "register or replace every vehicle in a CSV file, or none if a row is bad",
			ArgsUsage: "FILE",
			Description: "The header needs id and seats, and may have tags, plate, make, model and colour.\n" +
				"A row replaces all of its vehicle. Vehicles that are not in the file stay.",
			Flags: append(clientFlags(), jsonFlag(),
				&cli.BoolFlag{Name: "dry-run", Sources: env("dry-run"), Usage: "print each vehicle as it was read, and change nothing"}),
			Action: withClient(1, importVehicles),
		}},
	}
}

func importVehicles(ctx context.Context, cmd *cli.Command, api *client.Client) error {
	input, err := os.Open(cmd.Args().First())
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := admin.ReadVehicles(input)
	if err != nil {
		return fmt.Errorf("nothing was imported from %s: %w", input.Name(), err)
	}
	for _, note := range file.Notes {
		fmt.Fprintln(cmd.Root().ErrWriter, note)
	}
	if cmd.Bool("dry-run") {
		return printResult(cmd, file, nil, func(out io.Writer) (err error) {
			for i := 0; i < len(file.Vehicles) && err == nil; i++ {
				err = json.NewEncoder(out).Encode(file.Vehicles[i])
			}
			return err
		})
	}

	result, err := api.ImportVehicles(ctx, client.VehicleImport{Vehicles: file.Vehicles})
	if problem, ok := errors.AsType[*client.Problem](err); ok && !problem.Temporary() {
		return fmt.Errorf("nothing was imported: %w", err)
	} else if err != nil {
		return fmt.Errorf("%w; either every vehicle was imported or none, and it is safe to import the file again", err)
	}
	return printResult(cmd, result, nil, func(out io.Writer) error {
		var note string
		if result.Pending {
			note = "; some will show only once their partitions answer, which needs nothing more from you"
		}
		_, err := fmt.Fprintf(out, "vehicles imported: %d%s\n", result.Imported, note)
		return err
	})
}
