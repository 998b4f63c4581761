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

	"github.com/hailring/hailring/internal/test/testkit"
)

const module = "github.com/hailring/hailring/"

// clientLibraries are the client's only dependencies. They have none of their own.
var clientLibraries = []string{"github.com/coder/websocket", "github.com/cespare/xxhash/v2"}

var pure = []string{"dispatch", "geo", "ring"}

// layers are the folders of internal. A package imports only from its own and from earlier ones.
var layers = []string{"base", "cluster", "state", "service", "ops", "edge", "node", "tool", "test"}

// standing places the packages outside internal: each may import as far as the named layer.
var standing = map[string]string{"rpc": "base", "membership": "base", "cmd": "tool", "scripts": "test"}

// layerOf is -1 for a package that may import nothing from internal.
func layerOf(pkg string) int {
	folders := strings.Split(pkg, "/")
	switch {
	case strings.HasSuffix(pkg, "test") && folders[0] == "internal": // a fake, beside what it stands in for
		return slices.Index(layers, "test")
	case folders[0] == "internal":
		return slices.Index(layers, folders[1])
	}
	return slices.Index(layers, standing[folders[0]])
}

// bans are what the order of the layers does not say. They name packages with all that lie beneath them.
var bans = []struct {
	packages, banned []string
	because          string
}{
	{pure, []string{"rpc", "membership", "client", "os", "net", "log", "syscall", "context", "math/rand", "crypto/rand"}, "every replica must get the same result from them"},
	{[]string{"geo", "ring", "rpc", "membership", "internal/cluster/store", "internal/cluster/replica", "internal/cluster/forward"}, []string{"dispatch"}, "they do not know the rules"},
	{[]string{"client"}, []string{"dispatch", "geo", "ring", "rpc", "membership", "github.com"}, "applications should get next to no dependency with it"},
	{[]string{"internal/service/positions"}, []string{"internal/cluster/store", "go.etcd.io/raft", "github.com/cockroachdb"}, "a heartbeat never touches Raft or the disk"},
	{[]string{"internal/tool"}, []string{"internal/cluster", "internal/state", "rpc"}, "they use a cluster as any client does"},
	{[]string{"internal/test/audit"}, []string{"internal", "dispatch"}, "it knows only what a client sees"},
}

func within(pkg string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// sources parses every Go file but the tests, by its path in the module.
func sources(t *testing.T) map[string]*ast.File {
	root, files := os.DirFS(testkit.Repository()), map[string]*ast.File{}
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
			if within(imported, []string{"internal"}) && (layerOf(imported) < 0 || layerOf(imported) > layerOf(path.Dir(name))) {
				t.Errorf("%s must not import %s, which is in a later layer or in none", name, imported)
			}
			for _, rule := range bans {
				if within(path.Dir(name), rule.packages) && within(imported, rule.banned) && !slices.Contains(clientLibraries, imported) {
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
