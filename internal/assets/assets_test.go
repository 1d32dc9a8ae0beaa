package assets

import (
	"crypto/sha256"
	"encoding/hex"
	"testing"
)

func TestEachHashIsThatOfItsModule(t *testing.T) {
	for _, m := range Modules() {
		for _, build := range []Build{m.Full, m.Core} {
			if sum := sha256.Sum256(build.Wasm); hex.EncodeToString(sum[:]) != build.Hash {
				t.Errorf("a build of %s does not have the hash %q; run make generate", m.Name, build.Hash)
			}
		}
	}
}
