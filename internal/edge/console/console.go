// Package console is the operator's web page. Its files, in web/, are served as
// they are written: plain ES modules, with no build step and no library.
package console

import (
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"
)

//go:embed web
var files embed.FS

// policy lets the page run only its own files and call only its own node, and
// makes the browser refuse to take any string as markup. Images come last, so
// that a tile server can be added.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; " +
	"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'; img-src 'self'"

// Page is the file that loads the others, from console/.
const Page = "index.html"

// Serve writes one of the console's files, or returns false if there is no such
// file. tileOrigin, unless empty, is the one other place that images may come from.
func Serve(w http.ResponseWriter, name, tileOrigin string) bool {
	data, err := fs.ReadFile(files, "web/"+name)
	if err != nil {
		return false
	}
	header := w.Header()
	header.Set("Content-Type", mime.TypeByExtension(path.Ext(name)))
	header.Set("Content-Security-Policy", policy+" "+tileOrigin)
	header.Set("Referrer-Policy", "strict-origin") // tile servers ask who is using them
	header.Set("Cache-Control", "no-cache")
	_, _ = w.Write(data)
	return true
}
