package layering

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/hailring/hailring/"

var pure = []string{"dispatch", "geo", "ring"}

// rules name packages with all that lie beneath them.
var rules = []struct {
	packages, banned []string
	because          string
}{
	{pure, []string{"internal", "rpc", "membership", "client"}, "the simulator runs them with no cluster"},
	{pure, []string{"os", "net", "log", "syscall", "context", "math/rand", "crypto/rand"}, "every replica must get the same result from them"},
	{[]string{"geo", "ring"}, []string{"dispatch"}, "the rules stand on them"},
	{[]string{"client"}, []string{"internal", "dispatch", "geo", "ring", "rpc", "membership", "github.com"}, "applications should get no dependency with it"},
	{[]string{"rpc", "membership"}, []string{"ring", "dispatch", "internal/replica", "internal/router"}, "they know nodes, not partitions"},
	{[]string{"internal/replica", "internal/router", "internal/store"}, []string{"dispatch", "geo", "internal/partition"}, "they do not know what commands mean"},
	{[]string{"internal/tracker"}, []string{"internal/store", "go.etcd.io/raft", "github.com/cockroachdb"}, "a heartbeat never touches Raft or the disk"},
	{[]string{"internal/sim", "internal/admin"}, []string{"internal/replica", "internal/router", "rpc"}, "they use a cluster as any client does"},
	{[]string{"internal/audit", "internal/export"}, []string{"internal", "dispatch"}, "they know only what a client sees"},
	{[]string{"cmd", "internal/node", "internal/api"}, []string{"testing", "internal/testnode", "internal/chaos", "internal/audit"}, "test support stays out of the binary"},
}

func within(pkg string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// sources parses every Go file but the tests, by its path in the module.
func sources(t *testing.T) map[string]*ast.File {
	root, files := os.DirFS("../.."), map[string]*ast.File{}
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if err == nil {
			files[name], err = parser.ParseFile(token.NewFileSet(), name, text, parser.ParseComments)
		}
		return err
	})
	if err != nil || files["dispatch/doc.go"] == nil {
		t.Fatalf("read the module's %d files: %v", len(files), err)
	}
	return files
}

func TestImportDirections(t *testing.T) {
	for name, file := range sources(t) {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			imported = strings.TrimPrefix(imported, module)
			for _, rule := range rules {
				if within(path.Dir(name), rule.packages) && within(imported, rule.banned) {
					t.Errorf("%s must not import %s: %s", name, imported, rule.because)
				}
			}
		}
	}
}

func TestPurePackagesHaveNoGoroutineOrClock(t *testing.T) {
	clockReaders := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "NewTicker", "Tick"}
	for name, file := range sources(t) {
		if !within(path.Dir(name), pure) {
			continue
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.GoStmt:
				t.Errorf("%s starts a goroutine", name)
			case *ast.SelectorExpr:
				if pkg, ok := n.X.(*ast.Ident); ok && pkg.Name == "time" && slices.Contains(clockReaders, n.Sel.Name) {
					t.Errorf("%s calls time.%s", name, n.Sel.Name)
				}
			}
		}
	}
}

func TestEveryPackageHasADocComment(t *testing.T) {
	documented := map[string]bool{}
	for name, file := range sources(t) {
		documented[path.Dir(name)] = documented[path.Dir(name)] || file.Doc != nil
	}
	for pkg, ok := range documented {
		if !ok {
			t.Errorf("%s has no doc comment", pkg)
		}
	}
}
