package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hailring/hailring/client"
	"github.com/urfave/cli/v3"
)

// env names a flag's environment variable.
func env(flag string) cli.ValueSourceChain {
	return cli.EnvVars("HAILRING_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

func clientFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "url", Value: []string{"http://127.0.0.1:8080"}, Sources: env("url"), Usage: "`URL`s of any nodes, separated by commas"},
		&cli.StringFlag{Name: "token", Sources: env("token"), Usage: "API `TOKEN`, for a cluster with a secret"},
	}
}

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Sources: env("json"), Usage: "print the result as JSON"}
}

// list gives a comma-separated flag's items, without the blanks that people type around them.
func list(cmd *cli.Command, flag string) (items []string) {
	for _, item := range cmd.StringSlice(flag) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func nodeURLs(cmd *cli.Command) []string { return list(cmd, "url") }

func clientConfig(cmd *cli.Command) client.Config {
	return client.Config{URLs: nodeURLs(cmd), Token: cmd.String("token")}
}

func newClient(cmd *cli.Command) (*client.Client, error) { return client.New(clientConfig(cmd)) }

func printJSON[T any](cmd *cli.Command, result T) error {
	encoder := json.NewEncoder(cmd.Root().Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// needArgs refuses too many or too few arguments, which a mistyped flag becomes.
func needArgs(cmd *cli.Command, count int) error {
	switch got := cmd.Args().Len(); {
	case got > count:
		return fmt.Errorf("unexpected argument %q: see %s --help", cmd.Args().Get(count), cmd.FullName())
	case got < count:
		return fmt.Errorf("%s needs %s", cmd.FullName(), cmd.ArgsUsage)
	}
	return nil
}
