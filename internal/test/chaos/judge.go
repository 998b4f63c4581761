package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hailring/hailring/internal/test/audit"
)

// Judge prints the verdict on a run. If it failed, or keep is set, the history is saved in dir.
func Judge(history *audit.History, dir string, keep bool) (passed bool, err error) {
	verdict := audit.Check(history)
	text := verdict.String() // printed in one piece, since runs may end together
	defer func() { fmt.Println(text) }()
	if verdict.Passed() && !keep {
		return true, nil
	}
	for _, f := range history.Faults {
		text += fmt.Sprintf("\n  %5.1f to %5.1f s  %s: %s", f.Start.Seconds(), f.End.Seconds(), strings.TrimSpace(f.Kind+" "+f.Region), f.Detail)
	}
	data, err := json.Marshal(history)
	if err != nil {
		return false, err
	}
	path := filepath.Join(dir, "history.json")
	text += "\n  kept, beside the nodes' logs: " + path
	return verdict.Passed(), os.WriteFile(path, data, 0o600)
}
