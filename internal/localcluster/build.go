package localcluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// Build compiles hailring into dir, for tests, and returns the binary's path.
// The working directory must be inside the module.
func Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "hailring")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "github.com/hailring/hailring/cmd/node")
	build.Env = append(build.Environ(), "CGO_ENABLED=0") // as it is released
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building hailring: %w\n%s", err, output)
	}
	return binary, nil
}
