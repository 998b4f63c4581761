package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"
)

const overview = `New here? Run "hailring demo", and open the address that it prints.

"hailring COMMAND --help" has each command's flags and examples.
Every flag has a variable: --secret-file is HAILRING_SECRET_FILE.`

// examples are shown in the help of the command that each one runs.
var examples = []string{
	"hailring demo",
	"hailring demo --port 9000 --duration 2m",
	"hailring demo --roads porto.osm.pbf",
	"hailring demo --regions 2",
	"hailring simulate trips.csv --drivers 1000",
	"hailring simulate trips.csv --drivers 1000 --pool --report report.html",
	"hailring simulate trips.csv --drivers 1000 --roads manhattan.osm.pbf",
	"hailring replay trips.csv --drivers 2000 --speed 20",
	"hailring bench --rate 50000 --nearby-rate 500 --duration 1m",
	"hailring serve --dev",
	"hailring serve --secret-file cluster.secret --http :8080 --rpc :7070 --gossip :7946 --join a:7946,b:7946,c:7946",
	"hailring init --url http://10.0.0.1:8080",
	"hailring status --url http://10.0.0.1:8080,http://10.0.0.2:8080",
	"hailring regions name eu",
	"hailring regions set eu europe.geojson --nodes https://eu-1.example.com:8080,https://eu-2.example.com:8080",
	"hailring regions list",
	"hailring regions reclaim us",
	"hailring regions delete us",
	"hailring check",
	"hailring salvage --data hailring-data",
	"hailring decommission uuyyiu2y3bjc",
	"hailring recover",
	"hailring recover --confirm 7c01d9e2",
	"hailring recover --keep uuyyiu2y3bjc --out differences.jsonl",
	"hailring secret --out cluster.secret",
	"hailring token --secret-file cluster.secret --role operator",
	"hailring token --secret-file cluster.secret --role driver --subject ann --ttl 15m",
	"hailring fences load boroughs.geojson --layer cities --id-property code",
	"hailring fences list",
	"hailring fences delete airports",
	"hailring roads load porto.osm.pbf --name porto --time-zone Europe/Lisbon",
	"hailring roads learn trips.csv",
	"hailring roads list",
	"hailring roads delete porto",
	"hailring import vehicles fleet.csv --dry-run",
	"hailring import vehicles fleet.csv",
	"hailring export trips --status completed --since 2026-03-01 --out march.csv",
	"hailring export ledger --account driver:ann",
	"hailring post-cash",
	"hailring post-cash --since 2026-03-01 --apply",
	"hailring backup --out monday.backup",
	"hailring verify monday.backup",
	"hailring restore monday.backup --url http://10.1.0.1:8080",
}

func addExamples(parent *cli.Command, path string) {
	for _, cmd := range parent.Commands {
		name := path + " " + cmd.Name
		var lines string
		for _, example := range examples {
			if strings.HasPrefix(example+" ", name+" ") {
				lines += "\n  " + example
			}
		}
		if lines != "" {
			cmd.Description = strings.TrimSpace(cmd.Description + "\n\nFor example:" + lines)
		}
		addExamples(cmd, name)
	}
}

// category puts commands under one heading in the help.
func category(heading string, commands ...*cli.Command) []*cli.Command {
	for _, cmd := range commands {
		cmd.Category = heading
	}
	return commands
}

// showCompletion lists the library's hidden command, and makes it refuse a shell that it does not know.
func showCompletion(cmd *cli.Command) {
	cmd.Hidden, cmd.Usage = false, "print a completion script for bash, zsh, fish or pwsh"
	cmd.Action = func(_ context.Context, cmd *cli.Command) error {
		return fmt.Errorf("%s needs bash, zsh, fish or pwsh: see %[1]s --help", cmd.FullName())
	}
}
