// Sum writes the SHA-256 of each bundled module to internal/assets/SHA256SUMS.
// `make generate` runs it from the root of the checkout.
package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func main() {
	paths, err := filepath.Glob("internal/assets/*.wasm")
	if err != nil {
		log.Fatal(err)
	}
	var sums []byte
	for _, path := range paths {
		wasm, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(wasm), filepath.Base(path))
	}
	if err := os.WriteFile("internal/assets/SHA256SUMS", sums, 0o644); err != nil {
		log.Fatal(err)
	}
}
