package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hailring/hailring/internal/test/audit"
)

// Judge prints the verdict on a run. If it failed, or keep is set, the history is saved in dir.
func Judge(history *audit.History, dir string, keep bool) (passed bool, err error) {
	verdict := audit.Check(history)
	fmt.Println(verdict)
	if verdict.Passed() && !keep {
		return true, nil
	}
	for _, f := range history.Faults {
		fmt.Printf("  %5.1f to %5.1f s  %s: %s\n", f.Start.Seconds(), f.End.Seconds(), f.Kind, f.Detail)
	}
	data, err := json.Marshal(history)
	if err != nil {
		return false, err
	}
	path := filepath.Join(dir, "history.json")
	fmt.Printf("  kept, beside the nodes' logs: %s\n", path)
	return verdict.Passed(), os.WriteFile(path, data, 0o600)
}
