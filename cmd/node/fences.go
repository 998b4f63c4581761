package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/admin"
	"github.com/urfave/cli/v3"
)

func fencesCommand() *cli.Command {
	return &cli.Command{
		Name:     "fences",
		Usage:    "load, list and delete cities, airports and zones",
		Commands: []*cli.Command{loadFencesCommand(), listFencesCommand(), deleteFencesCommand()},
		Action:   showSubcommands,
	}
}

func loadFencesCommand() *cli.Command {
	return &cli.Command{
		Name:      "load",
		Usage:     "replace a layer with a GeoJSON file, plain or gzipped",
		ArgsUsage: "FILE",
		Flags: append(clientFlags(), jsonFlag(),
			&cli.StringFlag{Name: "layer", Sources: env("layer"), Usage: "`NAME` of the layer: cities, airports, or any other for zones; required unless the file is named cities.*"},
			&cli.StringFlag{Name: "id-property", Sources: env("id-property"), Usage: "`PROPERTY` that holds a fence's id"},
			&cli.StringFlag{Name: "name-property", Sources: env("name-property"), Usage: "`PROPERTY` that holds a fence's name"}),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			options := client.FenceOptions{IDProperty: cmd.String("id-property"), NameProperty: cmd.String("name-property")}
			layer, err := admin.LoadFences(ctx, api, cmd.Args().First(), cmd.String("layer"), options)
			return printResult(cmd, layer, err, func(out io.Writer) error { return admin.PrintLayers(out, layer) })
		}),
	}
}

func listFencesCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "show each layer's version and number of fences",
		Flags: append(clientFlags(), jsonFlag()),
		Action: withClient(0, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			list, err := api.Layers(ctx)
			return printResult(cmd, list, err, func(out io.Writer) error { return admin.PrintLayers(out, list.Layers...) })
		}),
	}
}

func deleteFencesCommand() *cli.Command {
	return &cli.Command{
		Name:      "delete",
		Usage:     "remove a layer",
		ArgsUsage: "LAYER",
		Flags:     clientFlags(),
		Action: withClient(1, func(ctx context.Context, cmd *cli.Command, api *client.Client) error {
			layer := cmd.Args().First()
			if layer == "" {
				return errors.New("the layer's name is empty")
			}
			if err := api.DeleteFences(ctx, layer); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.Root().Writer, "layer %q is deleted\n", layer)
			return err
		}),
	}
}
