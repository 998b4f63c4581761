package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func leaves(cmd *cli.Command) (found []*cli.Command) {
	if len(cmd.Commands) == 0 {
		return []*cli.Command{cmd}
	}
	for _, sub := range cmd.Commands {
		found = append(found, leaves(sub)...)
	}
	return found
}

func TestEveryExampleParsesAndIsInItsCommandsHelp(t *testing.T) {
	for _, example := range examples {
		root, shown := rootCommand(), false
		for _, cmd := range leaves(root) {
			cmd.Action = withArgs(len(strings.Fields(cmd.ArgsUsage)), func(_ context.Context, cmd *cli.Command) error {
				shown = slices.Contains(strings.Split(cmd.Description, "\n  "), example)
				return nil
			})
		}
		if err := root.Run(t.Context(), strings.Fields(example)); err != nil || !shown {
			t.Errorf("%s: error %v, in the help %v", example, err, shown)
		}
	}
}

func TestEveryCommandWithFlagsHasAnExample(t *testing.T) {
	for _, cmd := range leaves(rootCommand()) {
		if len(cmd.Flags) > 0 && !strings.Contains(cmd.Description, "For example:") {
			t.Errorf("%s has no example", cmd.Name)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"--help":          "completion",
		"version":         "hailring version " + buildVersion() + " go1.",
		"completion bash": "complete -o",
		"completion zsh":  "#compdef hailring",
		"completion":      "needs bash, zsh, fish or pwsh",
		"completion csh":  "needs bash, zsh, fish or pwsh",
	} {
		var out strings.Builder
		root := rootCommand()
		root.Writer = &out
		if err := root.Run(t.Context(), strings.Fields("hailring "+args)); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("hailring %s printed %q, want %q in it", args, out.String(), want)
		}
	}
}
