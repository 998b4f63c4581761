// Command node is the hailring binary: a node of the cluster, and the tools that talk to one.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v3"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().Run(ctx, os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "hailring:", err)
		os.Exit(1)
	}
}

func rootCommand() *cli.Command {
	root := &cli.Command{
		Name:                            "hailring",
		Usage:                           "a ride-hailing dispatch backend",
		Description:                     overview,
		Version:                         buildVersion(),
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: showCompletion,
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {}, // main prints, once
		Commands: slices.Concat(
			category("Get started", demoCommand(), simulateCommand(), replayCommand(), benchCommand()),
			category("Run a cluster", serveCommand(), initCommand(), statusCommand(), regionsCommand(), checkCommand(), salvageCommand(), recoverCommand(), decommissionCommand(), secretCommand(), tokenCommand()),
			category("Work with its data", fencesCommand(), roadsCommand(), importCommand(), exportCommand(), postCashCommand(), backupCommand(), verifyCommand(), restoreCommand()),
			[]*cli.Command{versionCommand()},
		),
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				return fmt.Errorf("there is no command %q: see hailring --help", cmd.Args().First())
			}
			return cli.ShowRootCommandHelp(cmd)
		},
	}
	addExamples(root, root.Name)
	reportUsageErrorsInOneLine(root)
	return root
}

func reportUsageErrorsInOneLine(cmd *cli.Command) {
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.FullName())
	}
	for _, sub := range cmd.Commands {
		reportUsageErrorsInOneLine(sub)
	}
}
