package dispatch_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
)

func TestEventTypesListsEveryKind(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	constant, found := regexp.MustCompile(`\bEvent\w+ += "(\w+\.\w+)"`), 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range constant.FindAllSubmatch(source, -1) {
			if found++; !slices.Contains(dispatch.EventTypes(), string(match[1])) {
				t.Errorf("EventTypes lacks %s, of %s", match[1], file)
			}
		}
	}
	if found == 0 {
		t.Error("no kind of event was found")
	}
}
