// Package console serves the web page that shows a worker's cluster. The page is static, and gets its data from the REST API.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

// Path is where the page is served.
const Path = "/console/"

//go:embed page
var files embed.FS

// policy lets the page run only its own scripts, and makes the browser reject code that would turn text into markup.
const policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves everything under Path.
func Handler() http.Handler {
	page, _ := fs.Sub(files, "page") // The name is valid.
	server := http.StripPrefix(Path, http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		server.ServeHTTP(w, r)
	})
}
