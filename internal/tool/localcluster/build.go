package localcluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Build compiles hailring into dir, for tests, and returns the binary's path.
// The working directory must be inside the module.
func Build(ctx context.Context, dir string) (string, error) { return build(ctx, "", dir) }

// BuildCommit is Build for a commit of the repository that holds the working directory.
func BuildCommit(ctx context.Context, dir, commit string) (string, error) {
	source := filepath.Join(dir, "source")
	const export = `mkdir -p "$1" && git -C "$(git rev-parse --show-toplevel)" archive "$2" | tar -x -C "$1"`
	if output, err := exec.CommandContext(ctx, "sh", "-c", export, "sh", source, commit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("reading commit %s: %w\n%s", commit, err, output)
	}
	return build(ctx, source, dir)
}

func build(ctx context.Context, source, dir string) (string, error) {
	binary := filepath.Join(dir, "hailring")
	compile := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "github.com/hailring/hailring/cmd/node")
	compile.Dir, compile.Env = source, append(compile.Environ(), "CGO_ENABLED=0") // as it is released
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building hailring: %w\n%s", err, output)
	}
	return binary, nil
}
