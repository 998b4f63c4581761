package e2e

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/hailring/hailring/internal/test/testkit"
)

var checkout = os.DirFS(testkit.Repository())

// page is a parsed page of the manual.
type page struct {
	source []byte
	root   ast.Node
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	source, err := fs.ReadFile(checkout, name)
	check(t, err)
	return page{source, goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))}
}

func manualPages(t *testing.T) []string {
	names, err := fs.Glob(checkout, "docs/*.md")
	check(t, err)
	return append(names, "README.md", "CHANGELOG.md", "CONTRIBUTING.md")
}

func nodesOf[T ast.Node](parent ast.Node) (found []T) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if node, ok := child.(T); ok {
			found = append(found, node)
		}
		found = append(found, nodesOf[T](child)...)
	}
	return found
}

func (p page) links() (targets []string) {
	for _, link := range nodesOf[*ast.Link](p.root) {
		targets = append(targets, string(link.Destination))
	}
	for _, image := range nodesOf[*ast.Image](p.root) {
		targets = append(targets, string(image.Destination))
	}
	return targets
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names the headings as GitHub does.
func (p page) anchors() (names []string) {
	for _, heading := range nodesOf[*ast.Heading](p.root) {
		words := punctuation.ReplaceAllString(string(heading.Lines().Value(p.source)), "")
		names = append(names, strings.ToLower(strings.ReplaceAll(words, " ", "-")))
	}
	return names
}

func TestTheManualsLinksResolve(t *testing.T) {
	for _, name := range manualPages(t) {
		for _, link := range readPage(t, name).links() {
			to, err := url.Parse(link)
			check(t, err)
			if to.IsAbs() {
				continue
			}
			target := name
			if to.Path != "" {
				target = path.Join(path.Dir(name), to.Path)
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if to.Fragment != "" && !slices.Contains(readPage(t, target).anchors(), to.Fragment) {
				t.Errorf("%s links to %s, which is no heading", name, link)
			}
		}
	}
}

func TestTheSourceThatTheManualNamesExists(t *testing.T) {
	source := regexp.MustCompile(`^(client|cmd|deploy|dispatch|docs|geo|internal|membership|ring|rpc|scripts)/[\w/.-]+$`)
	for _, name := range manualPages(t) {
		p := readPage(t, name)
		for _, code := range nodesOf[*ast.CodeSpan](p.root) {
			named := string(code.FirstChild().(*ast.Text).Value(p.source))
			if _, err := fs.Stat(checkout, named); source.MatchString(named) && err != nil {
				t.Errorf("%s names %s, which does not exist", name, named)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	listed := append(readPage(t, "README.md").links(), "README.md")
	for _, name := range manualPages(t) {
		if !slices.Contains(listed, name) {
			t.Errorf("README.md does not link to %s", name)
		}
	}
}
