package rest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/host/internal/guard"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// maxUploads bounds the memory that modules take while they arrive and are compiled.
const maxUploads = 2

// isUpload reports whether a request's body is a module.
func (a *api) isUpload(r *http.Request) bool {
	_, pattern := a.mux.Handler(r)
	pattern = strings.TrimSuffix(pattern, "/{$}")
	return pattern == "POST /ferrule/deployments" || pattern == "POST /ferrule/connectors/{name}/preview"
}

// readModule compiles the module in the request's body. The query gives its file's name, and may give its SHA-256.
func (a *api) readModule(r *request) (*sandbox.Module, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "the module is larger than %d MiB, which is the limit", sandbox.MaxModuleSize>>20)
	if r.ContentLength > sandbox.MaxModuleSize {
		return nil, tooLarge
	}
	if err := a.uploading.Acquire(r.Context(), 1); err != nil {
		return nil, err
	}
	defer a.uploading.Release(1)
	_ = r.control.SetReadDeadline(time.Now().Add(guard.RequestTimeout)) // If that fails, the server's shorter deadline holds.
	wasm, err := io.ReadAll(io.LimitReader(r.Body, sandbox.MaxModuleSize+1))
	query := r.URL.Query()
	switch sum := query.Get("sha256"); {
	case err != nil:
		return nil, badRequest("the module did not arrive whole, or not in time; send it again")
	case len(wasm) > sandbox.MaxModuleSize:
		return nil, tooLarge
	case len(wasm) == 0:
		return nil, badRequest("the body is empty; send the bytes of a .wasm file, with --data-binary in curl")
	case sum != "" && !strings.EqualFold(sum, fmt.Sprintf("%x", sha256.Sum256(wasm))):
		return nil, badRequest("the module does not have the SHA-256 that the request gives, so it was cut short or changed on the way; send it again")
	}
	const unnamed = "upload.wasm"
	name := path.Base(cmp.Or(query.Get("file"), unnamed))
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return nil, badRequest("file must be text of at most %d bytes, with no control characters", maxNameBytes)
	}
	module, err := a.Builds.Compile(r.Context(), name, wasm)
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case err != nil:
		return nil, badRequest("the module is refused: %v", err)
	case module.Stem != "" && !query.Has("file"):
		return nil, badRequest("an Extism plugin takes its type from its file's name; add file=TYPE@VERSION.wasm to the query")
	default:
		return module, nil
	}
}
